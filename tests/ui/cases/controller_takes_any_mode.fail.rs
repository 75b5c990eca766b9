include!("../support.rs");

#[adcp::platform]
impl Controller for MySeller {
    const SCENARIOS: &'static [&'static str] = &["reset"];

    async fn comply_test_controller(
        &self,
        _: ComplyTestControllerRequest,
        _: &Ctx<Self>,
    ) -> Reply<ComplyTestController> {
        elsewhere()
    }
}
