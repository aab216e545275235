import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { bareEnvironment, scratch } from '../support/scratch';
import { testSessions } from '../support/sessions';
import { until } from '../support/until';

const env = bareEnvironment();
let started = 0;

/** Gives the suite that calls it a home with real sessions, which are all ended after it. */
export function useSessions(options = () => ({})) {
  const fixture = {
    /** Starts a shell script. `$HOOK` is the hook command. */
    async start(script, request = {}) {
      const { sessions } = fixture;
      const { id = `s${++started}`, cwd = scratch() } = request;
      const variables = { ...env, HOOK: sessions.hookCommand, ...request.env };
      await sessions.start({ command: 'sh', args: ['-c', script], ...request, id, cwd, env: variables });
      return handle(sessions, id, cwd);
    },
    /** Runs a script to its end. */
    async run(script, request) {
      const session = await fixture.start(script, request);
      const seen = await session.attach();
      return { ...session, seen, exit: await seen.exit() };
    },
  };
  before(async () => Object.assign(fixture, await testSessions(options())));
  after(() => fixture.dispose());
  return fixture;
}

function handle(sessions, id, cwd) {
  const folder = sessions.folder(id);
  const text = async () => (await sessions.output(id, 1_000_000)).text;
  const record = () => JSON.parse(readFileSync(join(folder, 'keeper.json'), 'utf8'));
  const written = (name) => existsSync(join(cwd, name)) && readFileSync(join(cwd, name), 'utf8').trim();
  return {
    id,
    cwd,
    folder,
    text,
    record,
    keeperPid: () => record().keeper.process.pid,
    printed: (part) =>
      until(
        async () => `"${part}" in: ${await text()}`,
        async () => (await text()).includes(part),
      ),
    /** What the script writes to a file in its folder. */
    file: (name) => until(`the file ${name}`, () => written(name)),
    attach: (cursor = 0, through = sessions) => attach(through, id, cursor),
  };
}

async function attach(sessions, id, cursor) {
  const [entries, screens, stop] = [[], [], new AbortController()];
  const listener = { entry: (entry) => entries.push(entry), screen: (screen) => screens.push(screen) };
  const terminal = await sessions.attach(id, cursor, listener, stop.signal);
  const entry = (type) => until(`an entry of type ${type}`, () => entries.find((found) => found.type === type));
  return {
    terminal,
    entries,
    screens,
    entry,
    exit: async () => (await entry('exit')).exit,
    shows: (part) => until(`"${part}" on screen`, () => screens.at(-1).lines.join('\n').includes(part)),
    detach: () => stop.abort(),
  };
}
