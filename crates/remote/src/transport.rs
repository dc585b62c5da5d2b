//! One exchange with a server: its time limit, which failures may pass, and what of a refusal is kept.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions};

use crate::error::{Fault, Kind};
use crate::retry::Patience;

/// Where clouds' machines get their credentials.
const METADATA_HOSTS: [&str; 2] = ["169.254.169.254", "metadata.google.internal"];

#[derive(Debug, Clone, Copy)]
pub(crate) struct Connector {
    pub(crate) patience: Patience,
    /// Whether it serves plain URLs, whose replies are all streamed and may lead elsewhere.
    pub(crate) is_web: bool,
    /// What to say if credentials were sought from the machine, and it has none.
    pub(crate) credentials_hint: &'static str,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let options =
            options.clone().with_allow_invalid_certificates(false).with_timeout_disabled();
        let options = options.with_pool_idle_timeout(Duration::from_secs(15));
        Ok(HttpClient::new(Transport { connector: *self, options, clients: Default::default() }))
    }
}

#[derive(Debug)]
struct Transport {
    connector: Connector,
    options: ClientOptions,
    /// By whether they need certificates, which are slow to load, and whether they send much.
    clients: [[OnceLock<HttpClient>; 2]; 2],
}

/// `Request` is the kind that `object_store` retries whatever the method.
fn failure(fault: Fault) -> HttpError {
    let kind = if fault.may_pass { HttpErrorKind::Request } else { HttpErrorKind::InvalidRequest };
    HttpError::new(kind, fault)
}

pub(crate) fn header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The one word that names a store's error. The rest may quote the request, signature and all.
fn error_code(body: &[u8]) -> Option<&str> {
    let (_, rest) = str::from_utf8(body).ok()?.split_once("<Error>")?.1.split_once("<Code>")?;
    Some(rest.split_once('<')?.0).filter(|code| code.bytes().all(|it| it.is_ascii_alphanumeric()))
}

impl Transport {
    fn client(&self, is_secure: bool, sends_much: bool) -> Result<&HttpClient, Fault> {
        let has_proxy = || self.options.get_config_value(&ClientConfigKey::ProxyUrl).is_some();
        let needs_roots = is_secure || self.connector.is_web || has_proxy();
        let client = &self.clients[usize::from(needs_roots)][usize::from(sends_much)];
        if let Some(client) = client.get() {
            return Ok(client);
        }
        let mut options = self.options.clone().with_no_system_certificates(!needs_roots);
        if is_secure {
            options = options.with_allow_http(false);
        }
        // This limit would run while the request is still being sent.
        if !sends_much {
            options = options.with_read_timeout(self.connector.patience.0);
        }
        let made = ReqwestConnector::default().connect(&options)?;
        Ok(client.get_or_init(|| made))
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Fault> {
        /// What a slow link sends within the patience.
        const SLOW_BYTES: usize = 1 << 20;
        let (is_read, sent) = (request.method().is_safe(), request.body().content_length());
        let is_put = request.method() == "PUT";
        let client = self.client(request.uri().scheme_str() == Some("https"), is_put)?;
        let limit = self.connector.patience.0 * (1 + sent / SLOW_BYTES) as u32;
        let silent = |_| Fault::passing("the server did not answer in time");
        let response =
            tokio::time::timeout(limit, client.execute(request)).await.map_err(silent)??;
        let status = response.status();
        let is_object = self.connector.is_web || header(&response, "etag").is_some();
        if status.is_success() && is_object && is_read {
            return Ok(response);
        }
        if let Some(region) = header(&response, "x-amz-bucket-region").filter(|_| status == 301) {
            let cause = format!("the bucket is in another region; set AWS_REGION={region}");
            return Err(Fault::new(Kind::Usage, cause));
        }
        // Read here, so that a listing or a receipt that is cut off is asked for again.
        let (parts, body) = response.into_parts();
        let mut body = body.bytes_stream();
        let (mut bytes, most) = (Vec::new(), if status.is_success() { 64 << 20 } else { 64 << 10 });
        while bytes.len() < most
            && let Some(more) =
                tokio::time::timeout(limit, body.try_next()).await.map_err(silent)??
        {
            bytes.extend_from_slice(&more);
        }
        let named = parts.headers.get("x-ms-error-code").and_then(|code| code.to_str().ok());
        let code = error_code(&bytes).or(named).unwrap_or_default().to_owned();
        let is_busy = matches!(status.as_u16(), 408 | 429 | 500 | 502..)
            || matches!(
                &*code,
                "RequestTimeout" | "ConditionalRequestConflict" | "InternalError" | "SlowDown"
            );
        if is_busy {
            return Err(Fault::passing(format!("{status} {code}").trim_end()));
        }
        let kept = if status.is_success() { Bytes::from(bytes) } else { code.into() };
        Ok(HttpResponse::from_parts(parts, kept.into()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let seeks_credentials = !self.connector.is_web
            && request.uri().host().is_some_and(|host| METADATA_HOSTS.contains(&host));
        self.exchange(request).await.map_err(|mut fault| {
            if seeks_credentials {
                let hint = self.connector.credentials_hint;
                fault.cause = format!("no credentials were found; {hint}");
            }
            failure(fault)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_of_a_refusal_is_kept() {
        let body = "<Error><Code>SignatureDoesNotMatch</Code><Token>secret</Token></Error>";
        assert_eq!(error_code(body.as_bytes()), Some("SignatureDoesNotMatch"));
        assert_eq!(error_code(b"<Error><Code>/a?sig=secret</Code></Error>"), None);
        assert_eq!(error_code(b"<List><Key>SlowDown</Key></List>"), None);
    }
}
