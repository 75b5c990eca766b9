//! Serves and calls a tool that only the bumped release has, and prints its answer.

use adcp::prelude::*;

struct Seller;

#[adcp::platform]
impl Platform for Seller {
    type Upstream = NoUpstream;

    async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new("home", Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        done(GetProductsResponse::new())
    }

    async fn count_slots(&self, req: CountSlotsRequest, _: &Ctx<Self>) -> Reply<CountSlots> {
        let format = FormatId::new("https://formats.example", "cube").depth(7);
        let slots = format.depth.filter(|_| matches!(req.channel, Channel::Hologram));
        done(CountSlotsResponse::new(slots.unwrap_or(0)))
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = Server::new(Seller, ApiKeys::new().key("key", Caller::new("buyer")));
    let agent = server.store(adcp::store::Store::memory()).spawn().await?;
    let buyer = Client::mcp(agent.url())?.bearer("key");
    let answer = buyer.count_slots(&CountSlotsRequest::new("hologram")).await?.wait().await?;
    println!("{}", answer.slots);
    Ok(())
}
