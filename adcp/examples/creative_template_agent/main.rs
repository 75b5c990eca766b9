//! A creative agent: it renders a buyer's assets through a studio's templates.
//!
//! The SDK publishes the formats, finds the one that a request means, and checks the copy against it.
//!
//! ```sh
//! adcp mock-server creative-template &
//! cargo run --example creative_template_agent -- --config adcp/examples/creative_template_agent.toml
//! ```

mod formats;
mod studio;

use std::time::Duration;

use adcp::creative::{AssetMap, Assets};
use adcp::prelude::*;
use serde_json::json;

use studio::{Output, Render, Template};

/// The waits between looks at a render, in milliseconds.
const WAITS: [u64; 8] = [25, 50, 100, 250, 500, 2000, 4000, 8000];

struct Studio {
    directory: Directory,
}

#[adcp::platform]
impl Platform for Studio {
    /// The studio's id of the workspace.
    type Account = String;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.directory.find(who, key)?;
        Ok(Account::new(found.account_id, found.mode, found.tenant))
    }

    /// Each write carries the request's key, by which the upstream spots a repeat, so a lost one can be sent again.
    async fn reconcile(&self, _: &HeldClaim<'_>, _: &Ctx<Self>) -> Result<Settlement> {
        Ok(Settlement::repeatable())
    }
}

#[adcp::platform]
impl Creative for Studio {
    async fn build_creative(
        &self,
        req: BuildCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<BuildCreative> {
        let source = req.creative_manifest.map(|manifest| manifest.assets).unwrap_or_default();
        let targets =
            req.target_capability_id.iter().chain(req.target_capability_ids.iter().flatten());
        let mut built = Vec::new();
        for target in targets {
            built.push(build(target, &source, cx).await?);
        }
        match req.target_capability_id.and_then(|_| built.pop()) {
            Some(manifest) => done(BuildCreativeSingle::new(manifest)),
            None => done(BuildCreativeMultiple::new(built)),
        }
    }

    async fn preview_creative(
        &self,
        req: PreviewCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<PreviewCreative> {
        let (Some(format), Some(manifest)) = (req.target_capability_id, req.creative_manifest)
        else {
            return Err(Error::invalid(
                "/creative_manifest",
                "the studio keeps no creatives, so send a manifest",
            ));
        };
        let (_, Output { preview_url, .. }) =
            render(&format, &manifest.assets, "preview", cx).await?;
        let frame =
            format!("<iframe sandbox src=\"{}\"></iframe>", adcp::creative::escape(&preview_url));
        let shown = PreviewRenderBoth::new("main", preview_url, frame, "primary");
        let preview = PreviewCreativeSinglePreview::new(
            format,
            [shown],
            PreviewCreativeSinglePreviewInput::new("default"),
        );
        done(PreviewCreativeSingle::new([preview]).quality_used(CreativeQuality::Draft))
    }
}

async fn build(format: &str, source: &AssetMap, cx: &Ctx<Studio>) -> Result<CreativeManifest> {
    let (template, output) = render(format, source, "build", cx).await?;
    let mut assets = output.assets(&template);
    assets.extend(
        Assets::of(source).get("landing_page_url").map(|link| ("landing_page_url", link.clone())),
    );
    Ok(CreativeManifest::new(assets.into_iter().map(|(slot, asset)| (slot.to_owned(), asset))))
}

/// Renders a format's template, and waits for the result.
async fn render(
    format: &str,
    source: &AssetMap,
    mode: &str,
    cx: &Ctx<Studio>,
) -> Result<(Template, Output)> {
    let workspace = cx.account().as_str();
    let absent = || {
        Error::new(
            ErrorCode::FormatNotSupported,
            format!("this workspace has no template for {format}"),
        )
    };
    let id = formats::template(format).ok_or_else(absent)?;
    let template: Option<Template> =
        cx.upstream().get(["v3", "workspaces", workspace, "templates", id]).optional().await?;
    let template = template.ok_or_else(absent)?;
    let order = json!({
        "template_id": id,
        "mode": mode,
        "inputs": template.inputs(Assets::of(source), format == formats::STARTER)?,
        "client_request_id": cx.idempotency_key().map(|key| format!("{key}:{mode}:{format}")),
    });
    let mut render: Render =
        cx.upstream().post(["v3", "workspaces", workspace, "renders"], &order).await?;
    for wait in WAITS {
        if render.is_running() {
            tokio::time::sleep(Duration::from_millis(wait)).await;
            render = cx
                .upstream()
                .get(["v3", "workspaces", workspace, "renders", &render.render_id])
                .await?;
        }
    }
    let output = render
        .output
        .ok_or_else(|| Error::internal(format!("{} is {}", render.render_id, render.status)))?;
    Ok((template, output))
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    Server::new(Studio { directory: config.directory() }, config.api_keys())
        .claim(CreativeTemplate)
        .creative_formats(formats::all().map(|(format, _)| format))
        .creative_preflight()
        .capabilities(json!({ "creative": { "supports_transformation": true } }))
        .configure(&config)
        .serve(config.listen())
        .await
}
