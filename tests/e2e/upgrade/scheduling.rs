//! A seller that can book a later start, as the recorded proposals have. The example's ad server cannot.

use adcp::prelude::*;
use adcp::server::Spawned;
use serde_json::Value;

struct Scheduling {
    directory: Directory,
    products: GetProductsResponse,
}

#[adcp::platform]
impl Platform for Scheduling {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.directory.find(who, key)?;
        Ok(Account::new(found.account_id, found.mode, ()).with_tenant(&found.tenant))
    }
}

#[adcp::platform]
impl Sales for Scheduling {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        done(self.products.clone())
    }

    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let packages = cx.order().lines().enumerate().map(|(at, _)| Package::new(at.to_string()));
        done(CreateMediaBuySuccess::new("scheduled", DateTime::now(), 1, packages))
    }
}

#[adcp::platform]
impl Holds for Scheduling {
    async fn hold(&self, request: &HoldRequest, _: &Ctx<Self>) -> Result<Option<Hold>> {
        let prices = request.lines.iter().filter_map(|line| line.price.fixed_price);
        Ok(Some(Hold::new("held", request.until, prices.collect::<Vec<_>>())))
    }
}

/// Serves the callers of `config` on the store at `url`, and sells the `products` of a `get_products` response.
pub async fn start(config: &Config, url: &str, products: &Value) -> Spawned {
    let products = products.as_array().unwrap().iter().map(|own| Product::from_value(own).unwrap());
    let products = GetProductsResponse::new().products(products).cache_scope(CacheScope::Account);
    Server::new(Scheduling { directory: config.directory(), products }, config.api_keys())
        .proposals(Proposals::new(Money::new(50_000.0, "USD").unwrap()))
        .capabilities(MediaBuyCapabilities::new().buying_modes([
            MediaBuyCapabilitiesBuyingMode::Brief,
            MediaBuyCapabilitiesBuyingMode::Wholesale,
        ]))
        .store_url(url)
        .spawn()
        .await
        .unwrap()
}
