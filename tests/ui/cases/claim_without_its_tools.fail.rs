include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    async fn get_products(&self, _: GetProductsRequest, _: &Ctx<Self>) -> Reply<GetProducts> {
        elsewhere()
    }

    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        elsewhere()
    }

    async fn get_media_buys(&self, _: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        elsewhere()
    }

    async fn get_media_buy_delivery(
        &self,
        _: GetMediaBuyDeliveryRequest,
        _: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        elsewhere()
    }
}

fn claim(server: Server<MySeller>) -> Server<MySeller> {
    server.claim(SalesGuaranteed)
}
