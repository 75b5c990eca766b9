include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    #[reports(start_time, packages(paceing))]
    async fn get_media_buys(&self, _: GetMediaBuysRequest, _: &Ctx<Self>) -> Reply<GetMediaBuys> {
        elsewhere()
    }
}
