use std::sync::Arc;

use belljar::image::{ImageInfo, PullOptions};
use belljar::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Server;
use crate::api::{Answer, Api, Call, Input, Item, Json, Operator};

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

/// Which images a request may see and remove.
enum Reach {
    OfPolicy,
    /// The operator's, over a tenant's images: they count towards its quota, named or not.
    All,
}

impl Input for Reach {
    async fn take(call: &mut Call) -> Answer<Self> {
        let is_over_tenant = call.server.tenant.is_some() && Operator::take(call).await.is_ok();
        let is_all = is_over_tenant || call.server.policy.is_unrestricted();
        Ok(if is_all { Self::All } else { Self::OfPolicy })
    }
}

impl Reach {
    fn admit(&self, server: &Server, name: &str) -> Result<()> {
        match self {
            Self::OfPolicy => server.policy.judge_image(name),
            Self::All => Ok(()),
        }
    }
}

async fn pull(server: Arc<Server>, Json(request): Json<ImageRequest>) -> Answer<Json<ImageInfo>> {
    server.policy.judge_image(&request.name)?;
    let _turn = server.rations.turn_to_store().await?;
    let authorities = server.policy.complete(&Default::default())?.ca_file;
    let options = authorities.into_iter().fold(PullOptions::new(), PullOptions::ca_file);
    let images = server.belljar.images();
    Ok(Json(server.life.while_serving(images.pull(&request.name, &options)).await?))
}

async fn list(server: Arc<Server>, reach: Reach) -> Answer<Json<Vec<ImageInfo>>> {
    let readable = server.belljar.images().list()?.into_iter().flatten();
    Ok(Json(readable.filter(|info| reach.admit(&server, &info.name).is_ok()).collect()))
}

async fn inspect(server: Arc<Server>, reach: Reach, Item(name): Item) -> Answer<Json<ImageInfo>> {
    reach.admit(&server, &name)?;
    Ok(Json(server.belljar.images().inspect(&name)?))
}

async fn remove(server: Arc<Server>, reach: Reach, Item(mut name): Item) -> Answer<()> {
    reach.admit(&server, &name)?;
    if let Reach::OfPolicy = reach {
        let info = server.belljar.images().inspect(&name)?;
        if info.digest.is_none() {
            let message = format!("{name} was not pulled, so only the operator can bring it back");
            return Err(Error::new(ErrorCode::PermissionDenied, message).into());
        }
        name = info.name;
    }
    Ok(server.finish(async move |server| server.belljar.images().remove(&name).await).await?)
}
