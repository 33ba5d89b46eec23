// Usage: farm-load.mjs <dist> <job> <options as JSON>. Drives the library, and prints what it measured as JSON.
const [dist, job, json] = process.argv.slice(2);
const { sessions: count = 1, seconds = 4, updates, ...scope } = JSON.parse(json);
const client = await (await import(`${dist}/index.js`)).connect();
const sessions = await Promise.all(
  Array.from({ length: count }, (_, index) => client.ensureSession({ ...scope, name: `${job}-${index}` })),
);

/** Each session has one turn in flight at a time, and every answer is checked. */
async function turnsPerSecond(ms) {
  const [started, before] = [performance.now(), process.cpuUsage()];
  let turns = 0;
  await Promise.all(
    sessions.map(async (session) => {
      while (performance.now() - started < ms) {
        const word = `turn ${turns++}`;
        const { text, error } = await (await session.prompt(`echo ${word}`)).result;
        if (text !== word) throw new Error(`"${word}" was answered with ${JSON.stringify(error ?? text)}`);
      }
    }),
  );
  const { user, system } = process.cpuUsage(before);
  return { turns, rate: turns / ((performance.now() - started) / 1000), cpuMs: (user + system) / 1000 };
}

const jobs = {
  async turns() {
    // Until the code that runs a turn has been compiled, in the agents too.
    await turnsPerSecond(seconds * 1000);
    return turnsPerSecond(seconds * 1000);
  },
  /** From the agent's write to the subscriber, on the machine's monotonic clock. The first second is left out. */
  async latency() {
    const events = client.events({ kinds: ["message", "turn_result"] });
    await events.ready;
    const turn = await sessions[0].prompt(`stamps ${updates + 1000}`);
    turn.discardUpdates();
    const delays = [];
    for await (const { type, message } of events) {
      if (type === "turn_result") break;
      const stamp = message.params?.update?.content?.text;
      if (stamp) delays.push(Number(process.hrtime.bigint() - BigInt(stamp)) / 1e6);
    }
    if (delays.length !== updates + 1000) throw new Error(`${delays.length} updates arrived`);
    const sorted = delays.slice(1000).sort((a, b) => a - b);
    return { p50: sorted[Math.floor(updates / 2)], p99: sorted[Math.floor(updates * 0.99)] };
  },
};

console.log(JSON.stringify(await jobs[job]()));
await Promise.all(sessions.map((session) => session.close()));
await client.close();
