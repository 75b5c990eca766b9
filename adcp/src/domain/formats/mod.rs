//! The formats that a product takes, and the three ways to name one: by option, by kind and
//! parameters, and by the id of a named format.

mod canvas;
mod coordinated;
mod ctv;
mod declaration;
mod fault;
mod fit;
mod limits;
pub(crate) mod named;
mod selectors;
mod slots;
mod stateful;
#[cfg(test)]
mod tests;
mod unchecked;
pub(crate) mod validation;

pub(crate) use fit::{fits, fitting};
pub(crate) use selectors::{check_selectors, of_package};

use serde_json::{Value, json};

use self::limits::Limits;
use crate::types::{
    AudioHosted, CanonicalFormatKind, Format, FormatId, FormatOptionRef, Image, Product,
    ProductFormatDeclaration, ProductFormatDeclarationAudioHosted, ProductFormatDeclarationImage,
    ProductFormatDeclarationVideoHosted, VideoHosted, Wire,
};

/// One format that a product takes.
#[derive(Clone)]
pub(crate) struct Accepted<'a> {
    /// The product's option. It is none for a named format that no option refers to.
    pub option: Option<&'a ProductFormatDeclaration>,
    /// The named formats that stand for it.
    pub ids: &'a [FormatId],
    limits: Limits,
    /// The product that has it, whose other options and placements a format may refer to.
    product: Option<&'a Product>,
}

impl Accepted<'_> {
    /// Takes a named format's limits from its definition, in place of those that its id suggests.
    pub fn define(&mut self, definition: &Format) {
        self.limits = Limits::of_definition(definition, self.limits.kind.take());
    }

    /// Its kind, unless it is a named format that nothing describes.
    pub fn kind(&self) -> Option<&CanonicalFormatKind> {
        self.limits.kind.as_ref()
    }

    fn refers_to(&self, id: &FormatId) -> bool {
        self.ids.iter().any(|own| same_id(own, id))
    }

    fn is_named(&self, reference: &FormatOptionRef) -> bool {
        let publisher = match reference {
            FormatOptionRef::Publisher(own) => Some(&own.publisher_domain),
            _ => None,
        };
        self.option.is_some_and(|option| {
            option.format_option_id().is_some()
                && option.format_option_id() == reference.format_option_id()
                && option.publisher_domain() == publisher
        })
    }
}

fn of_option(option: &ProductFormatDeclaration) -> Accepted<'_> {
    let ids = option.v1_format_ref().map_or(&[][..], Vec::as_slice);
    Accepted { option: Some(option), ids, limits: Limits::of_option(option), product: None }
}

/// The option of this kind with these parameters, unless the kind is unknown or cannot have them.
fn option_of(kind: &str, params: &Value) -> Option<ProductFormatDeclaration> {
    let option = json!({
        field!(CreativeManifest.format_kind): kind,
        field!(ProductFormatDeclarationImage.params): params,
    });
    let option = ProductFormatDeclaration::from_value(&option).ok();
    option.filter(|own| !matches!(own, ProductFormatDeclaration::Unrecognized(_)))
}

/// An option's parameters, whatever its kind.
fn params_of(option: &ProductFormatDeclaration) -> Value {
    let mut option = option.to_value();
    option
        .get_mut(field!(ProductFormatDeclarationImage.params))
        .map(Value::take)
        .unwrap_or_default()
}

/// A product's format options, and one more for each named format that none of them refers to.
pub(crate) fn of_product(product: &Product) -> Vec<Accepted<'_>> {
    let options = product.format_options.iter().flatten();
    let mut formats: Vec<_> =
        options.map(|own| Accepted { product: Some(product), ..of_option(own) }).collect();
    for id in product.format_ids.iter().flatten() {
        if !formats.iter().any(|format| format.refers_to(id)) {
            let limits = Limits::of_id(id).unwrap_or_default();
            let ids = std::slice::from_ref(id);
            formats.push(Accepted { option: None, ids, limits, product: Some(product) });
        }
    }
    formats
}

/// Whether two ids name one format, however their agent's URL is spelt.
pub(crate) fn same_id(one: &FormatId, other: &FormatId) -> bool {
    one.id == other.id && one.agent_url == other.agent_url
}

/// The option that a standard id stands for, such as `display_300x250` or `video_30s`.
pub(crate) fn standard(id: &FormatId) -> Option<ProductFormatDeclaration> {
    let (family, rest) = id.id.strip_suffix("_image").unwrap_or(&id.id).split_once('_')?;
    let number = |text: &str| text.parse::<u32>().ok().map(i64::from);
    let milliseconds = || Some(number(rest.strip_suffix('s')?)? * 1000);
    match family {
        "display" => {
            let mut params = Image::new();
            (params.width, params.height) = match rest.split_once('x') {
                Some((width, height)) => (Some(number(width)?), Some(number(height)?)),
                None if matches!(rest, "image" | "static") => (id.width, id.height),
                None => return None,
            };
            Some(ProductFormatDeclaration::Image(ProductFormatDeclarationImage::new(params)))
        }
        "video" => {
            let params = VideoHosted::new().duration_ms_exact(milliseconds()?);
            let option = ProductFormatDeclarationVideoHosted::new(params);
            Some(ProductFormatDeclaration::VideoHosted(option))
        }
        "audio" => {
            let params = AudioHosted::new().duration_ms_exact(milliseconds()?);
            let option = ProductFormatDeclarationAudioHosted::new(params);
            Some(ProductFormatDeclaration::AudioHosted(option))
        }
        _ => None,
    }
}

/// The kind that a standard id stands for.
pub(crate) fn kind_of(id: &FormatId) -> Option<CanonicalFormatKind> {
    standard(id)?.format_kind().map(CanonicalFormatKind::from)
}

/// Whether a product takes any of these named formats.
pub(crate) fn has_id(product: &Product, ids: &[FormatId]) -> bool {
    of_product(product).iter().any(|format| ids.iter().any(|id| format.refers_to(id)))
}

/// Whether a product has any of these options.
pub(crate) fn has_option(product: &Product, references: &[FormatOptionRef]) -> bool {
    of_product(product).iter().any(|format| references.iter().any(|own| format.is_named(own)))
}

/// Whether a product takes a format of any of these kinds.
pub(crate) fn has_kind(product: &Product, kinds: &[CanonicalFormatKind]) -> bool {
    of_product(product)
        .into_iter()
        .filter_map(|own| own.limits.kind)
        .any(|own| kinds.contains(&own))
}

/// Whether a product's options refer to a named format that its `format_ids` leave out.
pub(crate) fn diverges(product: &Product) -> bool {
    let Some(listed) = &product.format_ids else { return false };
    let options = product.format_options.iter().flatten();
    let mut referred = options.filter_map(ProductFormatDeclaration::v1_format_ref).flatten();
    referred.any(|id| !listed.iter().any(|own| same_id(own, id)))
}
