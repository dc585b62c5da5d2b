//! Reading from any web server. It may have no ranges, no lengths, and a signature for `GET` alone.

use std::ops::Range;

use futures::{StreamExt, TryStreamExt};
use object_store::client::{HttpClient, HttpRequest, HttpRequestBody};

use crate::error::{Fault, Kind};
use crate::pinned::{Reply, Version};
use crate::transport::header;

pub(crate) async fn get(
    client: &HttpClient,
    url: &str,
    range: Option<Range<u64>>,
) -> Result<Reply, Fault> {
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.uri_mut() =
        url.parse().map_err(|_| Fault::new(Kind::Usage, "it is not a valid URL"))?;
    if let Some(Range { start, end }) = range {
        let value = format!("bytes={start}-{}", end - 1).parse().expect("digits suit a header");
        request.headers_mut().insert("range", value);
    }
    let response = client.execute(request).await?;
    let (status, header) = (response.status(), |name| header(&response, name));
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let (start, bytes) = match status.as_u16() {
        200 => (0, header("content-length").and_then(number)),
        206 => {
            let told = header("content-range").and_then(|text| {
                let (range, bytes) = text.strip_prefix("bytes ")?.split_once('/')?;
                Some((number(range.split_once('-')?.0)?, number(bytes)))
            });
            told.ok_or_else(|| {
                Fault::new(Kind::Failed, "the server did not say which part it sent")
            })?
        }
        // The range lies past the end, which for the first byte means an empty file.
        416 => (0, Some(0)),
        404 | 410 => return Err(Fault::new(Kind::NotFound, status.to_string())),
        400..500 => return Err(Fault::new(Kind::Denied, status.to_string())),
        _ => return Err(Fault::new(Kind::Failed, status.to_string())),
    };
    let modified = header("last-modified").map(chrono::DateTime::parse_from_rfc2822);
    let version = Version {
        bytes,
        modified: modified.and_then(Result::ok).map(Into::into),
        tag: header("etag").map(str::to_owned),
        has_ranges: status == 206 && bytes.is_some(),
        number: None,
    };
    let body = match status.as_u16() {
        416 => futures::stream::empty().boxed(),
        _ => response.into_body().bytes_stream().map_err(Fault::from).boxed(),
    };
    Ok(Reply { version, start, body })
}
