/**
 * For each nats-server in a cluster. Threads race at the start of 2.10.27, and about one start in 40 leaves it unable to
 * send Raft messages for as long as it runs. With one thread there is no race.
 */
export const CLUSTERED_SERVER_ENV = { GOMAXPROCS: "1" };
