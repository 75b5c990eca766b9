include!("../support.rs");

fn route(server: Server<MySeller>) -> Server<MySeller> {
    server.live("https://ads.example", Live::secret("token"))
}
