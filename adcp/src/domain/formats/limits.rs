//! What a format demands of a creative, in one shape for every kind of format.

use serde_json::Value;

use super::{slots, standard};
use crate::types::{
    BaseSlot, CanonicalFormatKind, DimensionUnit, Format, FormatAsset, FormatId, Image,
    ProductFormatDeclaration, VideoHosted, Wire,
};

/// The least and the most that a number may be. Either end may be open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Bounds(pub Option<i64>, pub Option<i64>);

impl Bounds {
    /// An exact value wins over a range.
    fn new(exact: Option<i64>, least: Option<i64>, most: Option<i64>) -> Bounds {
        Bounds(exact.or(least), exact.or(most))
    }

    pub fn of_range<T: Copy + Into<Option<i64>>>(
        exact: Option<i64>,
        range: Option<&[T]>,
    ) -> Bounds {
        let end = |index: usize| (*range?.get(index)?).into();
        Bounds::new(exact, end(0), end(1))
    }

    pub fn exact(self) -> Option<i64> {
        self.0.filter(|_| self.0 == self.1)
    }

    pub fn contains(self, value: f64) -> bool {
        self.0.is_none_or(|least| least as f64 <= value)
            && self.1.is_none_or(|most| value <= most as f64)
    }

    /// Whether a selector that asks for `asked` stays within these bounds. It must repeat an exact value.
    fn admits(self, asked: Bounds) -> bool {
        match self.exact() {
            Some(_) => asked == self,
            None => [asked.0, asked.1].into_iter().flatten().all(|end| self.contains(end as f64)),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Limits {
    /// It is none for a named format that nothing describes.
    pub kind: Option<CanonicalFormatKind>,
    /// The sizes to choose from, if the format lists any.
    pub sizes: Vec<(i64, i64)>,
    pub width: Bounds,
    pub height: Bounds,
    /// The densities that an image may have. With none, it is drawn at its own size.
    pub pixel_ratios: Vec<f64>,
    /// In milliseconds.
    pub duration: Bounds,
    pub slots: Vec<BaseSlot>,
}

macro_rules! bounded {
    ($params:expr, $width:expr, $height:expr) => {
        Limits {
            width: Bounds::new($width, $params.min_width, $params.max_width),
            height: Bounds::new($height, $params.min_height, $params.max_height),
            ..Limits::default()
        }
    };
}

macro_rules! sized {
    ($params:expr) => {
        Limits {
            sizes: $params.sizes.iter().flatten().map(|size| (size.width, size.height)).collect(),
            ..bounded!($params, $params.width, $params.height)
        }
    };
}

macro_rules! timed {
    ($params:expr, $rest:expr) => {
        Limits {
            duration: Bounds::of_range(
                $params.duration_ms_exact,
                $params.duration_ms_range.as_deref(),
            ),
            ..$rest
        }
    };
}

impl Limits {
    pub fn of_option(option: &ProductFormatDeclaration) -> Limits {
        use ProductFormatDeclaration as Kind;
        let open = Limits::default();
        let limits = match option {
            Kind::Image(own) => Limits {
                pixel_ratios: own.params.pixel_ratios.clone().unwrap_or_default(),
                ..sized!(own.params)
            },
            Kind::Html5(own) => sized!(own.params),
            Kind::DisplayTag(own) => sized!(own.params),
            Kind::VideoHosted(own) => timed!(own.params, bounded!(own.params, None, None)),
            Kind::VideoVast(own) => timed!(own.params, open),
            Kind::AudioHosted(own) => timed!(own.params, open),
            Kind::AudioVast(own) => timed!(own.params, open),
            Kind::AudioDaast(own) => timed!(own.params, open),
            Kind::SellerRenderedStatefulDisplay(own) => timed!(own.params, open),
            _ => open,
        };
        let slots = slots::checked(option);
        Limits { kind: option.format_kind().map(Into::into), slots, ..limits }
    }

    /// What a standard id says by its name, which is nothing about the assets that are required.
    pub fn of_id(id: &FormatId) -> Option<Limits> {
        let mut limits = Limits::of_option(&standard(id)?);
        limits.slots.iter_mut().for_each(|slot| slot.required = None);
        Some(limits)
    }

    /// What a package asks for by `format_kind` and `params`.
    pub fn of_selector(kind: &CanonicalFormatKind, params: Option<&Value>) -> Limits {
        // Every kind spells a size as an image does, and a length as a video does.
        let size = params.and_then(|params| Image::from_value(params).ok()).unwrap_or_default();
        let length = params.and_then(|own| VideoHosted::from_value(own).ok()).unwrap_or_default();
        Limits { kind: Some(kind.clone()), ..timed!(length, sized!(size)) }
    }

    /// The limits of a named format. `kind` stands if the definition states none.
    pub fn of_definition(format: &Format, kind: Option<CanonicalFormatKind>) -> Limits {
        if let Some(option) = &format.canonical_parameters {
            return Limits::of_option(option);
        }
        let kind = format.canonical.as_ref().map(|own| own.kind.clone()).or(kind);
        let assets = format.assets.iter().flatten();
        let slots = assets.clone().filter_map(super::named::slot).collect();
        let duration = assets.clone().find_map(|asset| match asset {
            FormatAsset::IndividualVideo(own) => own
                .requirements
                .as_ref()
                .map(|own| Bounds(own.min_duration_ms, own.max_duration_ms)),
            FormatAsset::IndividualAudio(own) => own
                .requirements
                .as_ref()
                .map(|own| Bounds(own.min_duration_ms, own.max_duration_ms)),
            _ => None,
        });
        // A render is the size of an image only where that image is all that is drawn.
        let mut drawn = assets.filter(|own| !matches!(own, FormatAsset::IndividualUrl(_)));
        let is_banner =
            matches!((drawn.next(), drawn.next()), (Some(FormatAsset::IndividualImage(_)), None));
        let renders = format.renders.iter().flatten().filter(|_| is_banner);
        let sizes = renders.filter_map(|render| {
            let size = render.dimensions.as_ref()?;
            let in_pixels = size.unit.as_ref().is_none_or(|unit| *unit == DimensionUnit::Px);
            in_pixels.then_some((size.width? as i64, size.height? as i64))
        });
        let duration = duration.unwrap_or_default();
        Limits { kind, slots, sizes: sizes.collect(), duration, ..Limits::default() }
    }

    /// The width and the height, if both are exact.
    pub fn exact_size(&self) -> Option<(i64, i64)> {
        self.width.exact().zip(self.height.exact())
    }

    /// The listed sizes, and then the exact one.
    pub fn named_sizes(&self) -> impl Iterator<Item = (i64, i64)> {
        self.sizes.iter().copied().chain(self.exact_size())
    }

    /// Whether `selector` is of this kind, says all that this fixes, and asks for nothing outside it.
    pub fn admits(&self, selector: &Limits) -> bool {
        let mut asked = selector.named_sizes().peekable();
        let is_listed = self.sizes.is_empty()
            || (asked.peek().is_some() && asked.all(|size| self.sizes.contains(&size)));
        self.kind == selector.kind
            && is_listed
            && self.width.admits(selector.width)
            && self.height.admits(selector.height)
            && self.duration.admits(selector.duration)
    }
}
