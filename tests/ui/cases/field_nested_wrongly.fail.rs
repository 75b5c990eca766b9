include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    #[applies(packages(geo_countries))]
    async fn create_media_buy(
        &self,
        _: CreateMediaBuyRequest,
        _: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        elsewhere()
    }
}
