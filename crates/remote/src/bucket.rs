//! A bucket, a container or a web server, and the settings that reach it.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{HttpClient, HttpConnector};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::multipart::MultipartStore;
use object_store::{ClientOptions, HeaderValue, ObjectStore, RetryConfig};

use crate::error::{Fault, Kind};
use crate::retry::Patience;
use crate::transport::Connector;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    S3,
    Google,
    Azure,
    Web,
}

/// It has secrets, and so no `Debug`.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Bucket {
    pub(crate) service: Service,
    /// The scheme and the host.
    pub(crate) root: String,
    /// The cloud's variables, in lower case, as they were when the URL was given.
    settings: BTreeMap<String, String>,
    pub(crate) patience: Patience,
}

pub(crate) trait Store: ObjectStore + MultipartStore {}

impl<T: ObjectStore + MultipartStore> Store for T {}

#[derive(Clone)]
pub(crate) enum Client {
    Store(Arc<dyn Store>),
    Web(HttpClient),
}

impl Client {
    pub(crate) fn store(self) -> Result<Arc<dyn Store>, Fault> {
        match self {
            Self::Store(store) => Ok(store),
            Self::Web(_) => Err(Fault::new(
                Kind::Usage,
                "a web address is read-only, and cannot be listed; use s3://, gs:// or az://",
            )),
        }
    }
}

/// Gives the variables of Azure's own tools the names that `object_store` knows.
fn add_azure_aliases(settings: &mut BTreeMap<String, String>) {
    const ALIASES: [(&str, &str); 6] = [
        ("azure_storage_account", "azure_storage_account_name"),
        ("azure_storage_key", "azure_storage_account_key"),
        ("AccountName", "azure_storage_account_name"),
        ("AccountKey", "azure_storage_account_key"),
        ("BlobEndpoint", "azure_storage_endpoint"),
        ("SharedAccessSignature", "azure_storage_sas_token"),
    ];
    let mut given = settings.clone();
    let connection = settings.remove("azure_storage_connection_string").unwrap_or_default();
    let parts = connection.split(';').filter_map(|part| part.trim().split_once('='));
    given.extend(parts.map(|(name, value)| (name.to_owned(), value.to_owned())));
    if let (Some(account), Some(suffix)) = (given.get("AccountName"), given.get("EndpointSuffix")) {
        let endpoint = format!("https://{account}.blob.{suffix}");
        given.entry("BlobEndpoint".into()).or_insert(endpoint);
    }
    for (alias, name) in ALIASES {
        if let Some(value) = given.remove(alias) {
            settings.entry(name.into()).or_insert(value);
        }
    }
}

impl Bucket {
    /// `signature` is an Azure URL's own, which then is its only credential.
    pub(crate) fn new(service: Service, root: String, signature: &str) -> Result<Self, Fault> {
        let prefix = match service {
            Service::S3 => Some("AWS_"),
            Service::Google => Some("GOOGLE_"),
            Service::Azure => Some("AZURE_"),
            Service::Web => None,
        };
        let mut settings: BTreeMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, value)| {
                prefix.is_some_and(|it| name.starts_with(it)) && !value.is_empty()
            })
            .map(|(name, value)| (name.to_ascii_lowercase(), value))
            .collect();
        add_azure_aliases(&mut settings);
        if service == Service::Azure
            && let Ok(endpoint) = std::env::var("IDENTITY_ENDPOINT")
        {
            settings.insert("azure_msi_endpoint".into(), endpoint);
        }
        if !signature.is_empty() {
            settings.remove("azure_storage_sas_key");
            settings.insert("azure_storage_sas_token".into(), signature.into());
            settings.insert("azure_credential_type".into(), "sas_token".into());
        }
        Ok(Self { service, root, settings, patience: Patience::from_environment()? })
    }

    /// Makes a client, which connects when it is first used. With no `retries`, its caller retries.
    pub(crate) fn connect(&self, retries: Option<RetryConfig>) -> Result<Client, Fault> {
        let retries = retries.unwrap_or(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let agent = HeaderValue::from_static(concat!("fileset/", env!("CARGO_PKG_VERSION")));
        // Only a URL or an endpoint that the user wrote with `http://` goes without TLS.
        let options = ClientOptions::new().with_user_agent(agent).with_allow_http(true);
        let connector = |credentials_hint| Connector {
            patience: self.patience,
            is_web: self.service == Service::Web,
            credentials_hint,
        };
        macro_rules! store {
            ($builder:ty, $hint:literal) => {{
                let mut builder = <$builder>::new().with_client_options(options);
                for (name, value) in &self.settings {
                    if let Ok(name) = name.parse() {
                        builder = builder.with_config(name, value);
                    }
                }
                let builder = builder.with_url(&self.root).with_retry(retries);
                let built = builder.with_http_connector(connector($hint)).build();
                built.map(|store| Client::Store(Arc::new(store)))
            }};
        }
        let client = match self.service {
            Service::S3 => store!(
                AmazonS3Builder,
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or for a public bucket \
                 AWS_SKIP_SIGNATURE=true"
            ),
            Service::Google => store!(
                GoogleCloudStorageBuilder,
                "set GOOGLE_APPLICATION_CREDENTIALS, or for a public bucket GOOGLE_SKIP_SIGNATURE=true"
            ),
            Service::Azure => store!(
                MicrosoftAzureBuilder,
                "set AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or for a public container \
                 AZURE_SKIP_SIGNATURE=true"
            ),
            Service::Web => connector("").connect(&options).map(Client::Web),
        };
        client.map_err(|error| Fault::new(Kind::Usage, self.explain(Fault::from(error).cause)))
    }

    /// An error about a setting may quote it.
    fn explain(&self, cause: String) -> String {
        if cause == "Account must be specified" {
            return "name the account in AZURE_STORAGE_ACCOUNT".into();
        }
        let long = self.settings.iter().filter(|(_, value)| value.len() >= 8);
        long.fold(cause, |cause, (name, value)| {
            cause.replace(value, &format!("${}", name.to_ascii_uppercase()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_string_gives_way_to_single_variables() {
        let connection = "AccountName=a;AccountKey=k==;EndpointSuffix=example.test;";
        let given = [("azure_storage_connection_string", connection), ("azure_storage_key", "own")];
        let mut settings = given.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        add_azure_aliases(&mut settings);
        assert_eq!(settings["azure_storage_account_key"], "own");
        assert_eq!(settings["azure_storage_endpoint"], "https://a.blob.example.test");
    }
}
