//! Posts: handing them to the platform's review, and showing how they will look.

use std::collections::HashMap;

use adcp::creative::{Assets, Format, escape, escape_url, fill_item_macros};
use adcp::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::network::{Advertiser, Network, unsupported};

const KIND: &str = "creative";
/// The most cards that a carousel shows.
const CARDS: usize = 10;

/// The formats on offer. The last few are older names for the same posts.
pub fn formats() -> Vec<Format> {
    use AssetContentType as Asset;
    use CanonicalFormatKind as Kind;
    let picture =
        |id: &str| Format::new(id, Kind::Image, "Picture post").needs("image_main", Asset::Image);
    let native = |id: &str| {
        let post = Format::new(id, Kind::NativeInFeed, "Feed post")
            .needs("title", Asset::Text)
            .takes("cta", Asset::Text);
        post.takes("main_image", Asset::Image)
            .param("title_max_chars", 80)
            .param("cta_values", json!(["LEARN_MORE", "SHOP_NOW", "SIGN_UP"]))
            .param(
                "main_image_sizes",
                json!(
                    [[1200, 627], [1200, 628], [1080, 1080]]
                        .map(|[width, height]| json!({ "width": width, "height": height }))
                ),
            )
    };
    let carousel = Format::new("product_carousel_3_to_10", Kind::ImageCarousel, "Catalog carousel");
    let formats = [
        picture("picture_post"),
        native("native_in_feed"),
        carousel.takes("landing_page_url", Asset::Url),
        Format::new("vertical_video", Kind::VideoHosted, "Upright video")
            .needs("video_main", Asset::Video),
        picture("display_300x250").size(300, 250).only_by_name(),
        native("native_feed").only_by_name(),
        native("native_post").only_by_name(),
    ];
    formats.map(|format| format.named_at("https://social.example")).into()
}

/// The platform's format, from a canonical kind or from a name.
fn format(creative: &CreativeToSync) -> Option<&'static str> {
    let name = creative.format_id.as_ref().map(|format| &*format.id);
    match name.or(creative.format_kind.as_ref().map(CanonicalFormatKind::as_str))? {
        name if name.starts_with("native")
            || name.starts_with("display")
            || matches!(name, "image" | "picture_post") =>
        {
            Some("native_feed")
        }
        "video_hosted" | "vertical_video" => Some("vertical_video"),
        "story_video" => Some("story_video"),
        name if name.contains("carousel") => Some("carousel_image"),
        _ => None,
    }
}

/// The post's picture or video, or the catalog that a carousel takes its pictures from.
async fn media(assets: Assets<'_>, format: &str, network: Network<'_>) -> Result<String> {
    let Some(catalog) = assets.catalog() else {
        return match assets.url("image_main").or(assets.url("video_main")) {
            Some(url) => Ok(url.to_owned()),
            // A carousel's catalog may be chosen later.
            None if format == "carousel_image" => Ok("catalog:".to_owned()),
            None => {
                Err(Error::new(ErrorCode::CreativeRejected, "a post needs an image or a video"))
            }
        };
    };
    let lists = [&catalog.ids, &catalog.gtins, &catalog.tags].iter().any(|list| list.is_some());
    if lists || catalog.category.is_some() || catalog.query.is_some() {
        return Err(unsupported("show only a part of a catalog"));
    }
    let (Some(buyers_id), None, None) = (&catalog.catalog_id, &catalog.items, &catalog.url) else {
        return Err(unsupported("take a catalog's items with a creative; sync the catalog first"));
    };
    let unknown =
        || Error::new(ErrorCode::ReferenceNotFound, "the creative's catalog has not been synced");
    Ok(format!("catalog:{}", network.id("catalog", buyers_id).await?.ok_or_else(unknown)?))
}

/// A post cannot be edited, so an update is a new one, which is reviewed again.
pub async fn sync(
    creative: CreativeToSync,
    advertiser: &Advertiser,
    dry_run: bool,
    network: Network<'_>,
) -> Result<SyncedCreative> {
    let assets = Assets::of(&creative.assets);
    let format = format(&creative).ok_or_else(|| {
        Error::new(ErrorCode::FormatNotSupported, "the platform has no such format")
    })?;
    let media = media(assets, format, network).await?;
    let text = assets.text("primary_text").or(assets.text("headline"));
    let button = assets.text("cta");
    let page = assets.url("landing_page_url");

    let known = network.id(KIND, &creative.creative_id).await?;
    let action = if known.is_some() { CreativeAction::Updated } else { CreativeAction::Created };
    let mut row = SyncedCreative::new(creative.creative_id.clone(), action)
        .status(CreativeStatus::PendingReview);
    let used = [Some(media.as_str()), text, button, page];
    let is_unused = |slot: &&String| match assets.text(slot).or(assets.url(slot)) {
        Some(content) => !used.contains(&Some(content)),
        None => !matches!(assets.get(slot), Some(AssetUnion::Catalog(_))),
    };
    let unused: Vec<&str> = creative.assets.keys().filter(is_unused).map(String::as_str).collect();
    if !unused.is_empty() {
        let slots = unused.join(", ");
        row = row.warnings([format!("The post neither shows nor fires these assets: {slots}.")]);
    }
    let post = json!({
        "name": creative.name,
        "format_id": format,
        "primary_text": text.unwrap_or_default(),
        "cta_label": button,
        "landing_page_url": page.map_or(format!("https://{}/", advertiser.domain), str::to_owned),
        "media_url": media,
    });
    if let Some(id) = known {
        let posts: Value = network.list(KIND).await?;
        let is_same = |own: &&Value| {
            let mut members = post.as_object().into_iter().flatten();
            own["creative_id"] == id && members.all(|(name, value)| own[name] == *value)
        };
        if let Some(own) = posts["creatives"].as_array().into_iter().flatten().find(is_same) {
            (row.action, row.status) =
                (CreativeAction::Unchanged, own["status"].as_str().map(Into::into));
            return Ok(row.platform_id(id));
        }
    }
    if dry_run {
        return Ok(row);
    }
    Ok(row.platform_id(network.create(KIND, "creative_id", &creative.creative_id, post).await?))
}

/// The current post of each creative, with the verdict of its review.
pub async fn list(network: Network<'_>) -> Result<Vec<ListedCreative>> {
    #[derive(Deserialize)]
    struct Posts {
        creatives: Vec<Post>,
    }
    #[derive(Deserialize)]
    struct Post {
        creative_id: String,
        name: String,
        /// The platform's statuses are those of AdCP.
        status: CreativeStatus,
        created_at: DateTime,
    }
    let synced = network.synced(KIND).await?.into_iter();
    let ids: HashMap<String, String> = synced.map(|(buyers_id, id)| (id, buyers_id)).collect();
    let Posts { creatives } = network.list(KIND).await?;
    let listed = creatives.into_iter().filter_map(|post| {
        let id = ids.get(&post.creative_id)?.as_str();
        Some(ListedCreative::new(
            id,
            post.name,
            post.status,
            post.created_at.clone(),
            post.created_at,
        ))
    });
    Ok(listed.collect())
}

/// The post as HTML: one card for each item of its catalog, or else one for its own image.
pub fn preview(manifest: &CreativeManifest) -> String {
    let assets = Assets::of(&manifest.assets);
    let own = [json!({ "title": assets.text("headline"), "image_url": assets.url("image_main") })];
    let catalog = assets.catalog();
    let items = catalog.and_then(|catalog| catalog.items.as_deref()).unwrap_or(&own);
    let cards = items.iter().take(CARDS).map(|item| {
        let catalog_id = catalog.and_then(|catalog| catalog.catalog_id.as_deref());
        let filled =
            |slot: &str| escape_url(&fill_item_macros(assets.url(slot)?, catalog_id, item));
        let address = |member: &str| escape_url(item[member].as_str()?);
        let page = filled("landing_page_url").or(address("url")).unwrap_or_default();
        let (image, title) = (
            address("image_url").unwrap_or_default(),
            escape(item["title"].as_str().unwrap_or_default()),
        );
        // A tracker is shown as a link, so that looking at a preview counts no impression.
        let tracker = filled("impression_tracker")
            .map(|url| format!(r#"<a href="{url}" hidden>Tracker</a>"#));
        format!(
            r#"<li><a href="{page}"><img src="{image}" alt=""><b>{title}</b></a>{}</li>"#,
            tracker.unwrap_or_default()
        )
    });
    let text = escape(assets.text("primary_text").unwrap_or_default());
    format!(
        "<article><small>Sponsored</small><p>{text}</p><ul>{}</ul></article>",
        cards.collect::<String>()
    )
}
