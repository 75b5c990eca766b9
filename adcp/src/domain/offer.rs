//! A product that can be bought, and its prices.

use serde::{Deserialize, Serialize, Serializer};

use super::stored;
use crate::types::{PricingOption, Product, ProductId, Shared, Targeting};

/// A product as a buyer may buy it. It is stored with each buy that is made from it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offer {
    #[serde(serialize_with = "write_product", deserialize_with = "stored::deserialize")]
    pub product: Shared<Product>,
    /// The id that the adapter knows the product by, if the SDK configured it for a discovery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<ProductId>,
    /// The targeting that it was configured with, which each of its packages inherits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targeting: Option<Shared<Targeting>>,
}

fn write_product<S: Serializer>(product: &Shared<Product>, to: S) -> Result<S::Ok, S::Error> {
    Shared::json(product).serialize(to)
}

impl Offer {
    pub fn new(product: Shared<Product>) -> Offer {
        Offer { product, base: None, targeting: None }
    }

    /// The id that the buyer knows.
    pub fn id(&self) -> &ProductId {
        &self.product.product_id
    }

    /// The id that the adapter knows.
    pub fn adapter_id(&self) -> &ProductId {
        self.base.as_ref().unwrap_or(self.id())
    }

    /// The pricing option `id`.
    pub fn price(&self, id: &str) -> Option<&PricingOption> {
        let mut options = self.product.pricing_options.iter();
        options.find(|option| option.pricing_option_id().is_some_and(|own| own == id))
    }
}

/// The amounts that most pricing options state, whatever their model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rates {
    pub fixed_price: Option<f64>,
    pub floor_price: Option<f64>,
    pub min_spend_per_package: Option<f64>,
}

impl Rates {
    pub fn of(option: &PricingOption) -> Rates {
        macro_rules! biddable {
            ($own:ident) => {
                Rates {
                    fixed_price: $own.fixed_price,
                    floor_price: $own.floor_price,
                    min_spend_per_package: $own.min_spend_per_package,
                }
            };
        }
        match option {
            PricingOption::Cpm(own) => biddable!(own),
            PricingOption::Vcpm(own) => biddable!(own),
            PricingOption::Cpc(own) => biddable!(own),
            PricingOption::Cpcv(own) => biddable!(own),
            PricingOption::Cpv(own) => biddable!(own),
            PricingOption::Cpp(own) => biddable!(own),
            PricingOption::FlatRate(own) => biddable!(own),
            PricingOption::Time(own) => biddable!(own),
            PricingOption::Cpa(own) => Rates {
                fixed_price: Some(own.fixed_price),
                floor_price: None,
                min_spend_per_package: own.min_spend_per_package,
            },
            _ => Rates::default(),
        }
    }
}
