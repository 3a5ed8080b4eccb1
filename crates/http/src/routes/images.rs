use std::sync::Arc;

use belljar::image::{ImageInfo, PullOptions};
use belljar::{Error, ErrorCode};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Server;
use crate::api::{Answer, Api, Item, Json};

pub fn add(api: &mut Api) {
    api.add("POST /v1/images", "pullImage", "Fetch an image from its registry", pull);
    api.add("GET /v1/images", "listImages", "List the images, by name", list);
    api.add("GET /v1/images/{image}", "getImage", "Describe one", inspect);
    api.add("DELETE /v1/images/{image}", "removeImage", "Remove one", remove);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ImageRequest {
    /// `[REGISTRY/]NAME[:TAG]`, or `NAME@sha256:DIGEST`.
    name: String,
}

async fn pull(server: Arc<Server>, Json(request): Json<ImageRequest>) -> Answer<Json<ImageInfo>> {
    server.policy.judge_image(&request.name)?;
    server.rations.require_disk()?;
    let authorities = server.policy.complete(&Default::default())?.ca_file;
    let options = authorities.into_iter().fold(PullOptions::new(), PullOptions::ca_file);
    let images = server.belljar.images();
    Ok(Json(server.life.while_serving(images.pull(&request.name, &options)).await?))
}

async fn list(server: Arc<Server>) -> Answer<Json<Vec<ImageInfo>>> {
    let readable = server.belljar.images().list()?.into_iter().flatten();
    Ok(Json(readable.filter(|info| server.policy.judge_image(&info.name).is_ok()).collect()))
}

async fn inspect(server: Arc<Server>, Item(name): Item) -> Answer<Json<ImageInfo>> {
    server.policy.judge_image(&name)?;
    Ok(Json(server.belljar.images().inspect(&name)?))
}

async fn remove(server: Arc<Server>, Item(mut name): Item) -> Answer<()> {
    server.policy.judge_image(&name)?;
    if !server.policy.is_unrestricted() {
        let info = server.belljar.images().inspect(&name)?;
        if info.digest.is_none() {
            let message = format!("{name} was not pulled, so only the operator can bring it back");
            return Err(Error::new(ErrorCode::PermissionDenied, message).into());
        }
        name = info.name;
    }
    Ok(server.finish(async move |server| server.belljar.images().remove(&name).await).await?)
}
