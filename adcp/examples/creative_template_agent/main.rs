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
use serde_json::{Value, json};

use studio::{Output, Render, Template};

/// The waits between looks at a render, in milliseconds.
const WAITS: [u64; 8] = [100, 200, 400, 800, 1500, 3000, 6000, 8000];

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
    /// A template takes assets and no brief, so this does not declare `message`, and the SDK refuses one.
    async fn build_creative(
        &self,
        req: BuildCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<BuildCreative> {
        let source = req.creative_manifest.map(|manifest| manifest.assets).unwrap_or_default();
        let targets =
            req.target_capability_id.iter().chain(req.target_capability_ids.iter().flatten());
        // Every target is checked before any is rendered.
        let mut jobs = Vec::new();
        for target in targets {
            jobs.push(Job::plan(target, &source, cx).await?);
        }
        if jobs.is_empty() {
            return Err(Error::invalid("/target_capability_id", "name a format to build"));
        }
        let mut built = Vec::new();
        for job in jobs {
            built.push(job.build(&source, cx).await?);
        }
        match req.target_capability_id.and_then(|_| built.pop()) {
            Some(manifest) => done(BuildCreativeSingle::new(manifest)),
            None => done(BuildCreativeMultiple::new(built)),
        }
    }

    /// Each preview comes both as an address and as HTML. The studio keeps no creatives.
    #[applies(output_format)]
    #[refuses(creative_id)]
    async fn preview_creative(
        &self,
        req: PreviewCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<PreviewCreative> {
        let (Some(format), Some(manifest)) = (req.target_capability_id, req.creative_manifest)
        else {
            return Err(Error::invalid("/creative_manifest", "send the creative"));
        };
        let job = Job::plan(&format, &manifest.assets, cx).await?;
        let Output { preview_url, .. } = job.render("preview", cx).await?;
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

/// One format's template, with the value of each of its slots.
struct Job<'a> {
    format: &'a str,
    template: Template,
    inputs: Vec<Value>,
}

impl<'a> Job<'a> {
    async fn plan(format: &'a str, source: &AssetMap, cx: &Ctx<Studio>) -> Result<Job<'a>> {
        let absent = || {
            let message = format!("this workspace has no template for {format}");
            Error::new(ErrorCode::FormatNotSupported, message)
        };
        let id = formats::template(format).ok_or_else(absent)?;
        let path = ["v3", "workspaces", cx.account().as_str(), "templates", id];
        let template: Option<Template> = cx.upstream().get(path).optional().await?;
        let template = template.ok_or_else(absent)?;
        let inputs = template.inputs(Assets::of(source), format == formats::STARTER)?;
        Ok(Job { format, template, inputs })
    }

    async fn build(self, source: &AssetMap, cx: &Ctx<Studio>) -> Result<CreativeManifest> {
        let mut assets = self.render("build", cx).await?.assets(&self.template);
        let link = Assets::of(source).get("landing_page_url").filter(|_| self.template.has_link());
        assets.extend(link.map(|link| ("landing_page_url", link.clone())));
        Ok(CreativeManifest::new(assets.into_iter().map(|(slot, asset)| (slot.to_owned(), asset))))
    }

    /// Starts the render, and waits for its result.
    async fn render(&self, mode: &str, cx: &Ctx<Studio>) -> Result<Output> {
        let workspace = cx.account().as_str();
        let order = json!({
            "template_id": self.template.template_id,
            "mode": mode,
            "inputs": self.inputs,
            "client_request_id": cx.idempotency_key().map(|key| format!("{key}:{mode}:{}", self.format)),
        });
        let mut render: Render =
            cx.upstream().post(["v3", "workspaces", workspace, "renders"], &order).await?;
        for wait in WAITS {
            if render.is_running() {
                tokio::time::sleep(Duration::from_millis(wait)).await;
                let path = ["v3", "workspaces", workspace, "renders", &render.render_id];
                render = cx.upstream().get(path).await?;
            }
        }
        let unfinished = || Error::internal(format!("{} is {}", render.render_id, render.status));
        render.output.ok_or_else(unfinished)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    Server::new(Studio { directory: config.directory() }, config.api_keys())
        .claim(CreativeTemplate)
        .creative_formats(formats::all().map(|(format, _)| format))
        .creative_preflight()
        .capabilities(CreativeCapabilities::new().supports_transformation(true))
        .configure(&config)
        .serve(config.listen())
        .await
}
