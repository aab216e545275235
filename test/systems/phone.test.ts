import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { findNtfy } from '../../scripts/programs/ntfy.js';
import { phoneProblems } from '../../src/engine/alerts/access';
import { createSystem } from '../../src/system/system';
import { useDrover } from '../support/engine';
import { turn } from '../support/model/script';
import { scratch } from '../support/scratch';
import { disposedAfterEach } from '../support/task-calls';
import { until } from '../support/until';
import { describeSystem } from './describe-system';

const program = await findNtfy().catch((error) => error);
const LOGIN = { authorization: `Basic ${btoa('me:p@ss word')}` };

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A real server on loopback, with a phone that reads the topic `farm`. `closed` sets it up as the manual does. */
async function startNtfy({ closed = false, config = {} }) {
  const folder = scratch('ntfy');
  const host = `127.0.0.1:${await freePort()}`;
  const [url, file] = [`http://${host}`, join(folder, 'server.yml')];
  const auth = closed && { 'auth-file': join(folder, 'auth.db'), 'auth-default-access': 'deny-all' };
  const usual = { 'listen-http': host, 'base-url': url, 'cache-file': join(folder, 'cache.db') };
  writeFileSync(file, JSON.stringify({ ...usual, ...auth, ...config }));
  const env = { HOME: folder, NTFY_CONFIG_FILE: file, NTFY_PASSWORD: 'p@ss word' };
  const headers = closed ? LOGIN : {};
  let child;

  const ntfy = {
    url,
    webhookUrl: closed ? `http://me:p%40ss%20word@${host}/farm` : `${url}/farm`,
    admin: (...args) => execFileSync(program, args, { env, stdio: 'pipe' }).toString(),
    async start() {
      child = spawn(program, ['serve'], { env, stdio: 'ignore' });
      await until('the server', () =>
        fetch(`${url}/v1/health`).then(
          ({ ok }) => ok,
          () => false,
        ),
      );
    },
    async dispose() {
      if (child.kill()) await once(child, 'exit');
    },
    /** Opens the app: gives the list that it fills with the topic's events. */
    async subscribe() {
      const events = [];
      const { body } = await fetch(`${url}/farm/json?since=all`, { headers });
      let text = '';
      const write = (chunk) => {
        const lines = (text + chunk).split('\n');
        text = lines.pop();
        events.push(...lines.map((line) => JSON.parse(line)).filter(({ event }) => event.startsWith('message')));
      };
      // It ends when the server does.
      body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(new WritableStream({ write }))
        .catch(() => undefined);
      return events;
    },
    /** A button's request, as a phone makes it: with no login. */
    tap: async ({ url, method, body }) => assert.equal((await fetch(url, { method, body })).status, 200),
    write: async (body) => assert.ok((await fetch(`${url}/farm`, { method: 'POST', headers, body })).ok),
  };
  await ntfy.start();
  if (closed) {
    ntfy.admin('user', 'add', 'me');
    ntfy.admin('access', 'me', 'farm*', 'read-write');
    ntfy.admin('access', 'everyone', 'farm-answers', 'write-only');
  }
  return ntfy;
}

const request = (question, options) => JSON.stringify({ status: 'need_input', question, options });
const asks = (...given) => ({
  run: `if [ -n "$DROVER_ANSWER" ]; then echo "$DROVER_ANSWER" >> answers; else echo '${request(...given)}'; fi`,
});
const buttonsIn = (events) => events.flatMap(({ actions = [] }) => actions);
const button = (events, wanted) => until(wanted, () => buttonsIn(events).find(({ label }) => label === wanted));
const titled = (events, wanted) => events.filter(({ title }) => title?.startsWith(wanted));

function probe() {
  if (program instanceof Error) throw program;
  execFileSync(program, ['serve', '--help'], { env: {}, stdio: 'pipe' });
}

describeSystem('answers through a real ntfy server', { needs: 'ntfy with its server', probe }, () => {
  const start = useDrover();
  const serve = disposedAfterEach(startNtfy);
  const settingsFor = ({ webhookUrl }, webhookAnswers) => ({ webhookUrl, webhookFormat: 'ntfy', webhookAnswers });
  const problems = (settings) =>
    phoneProblems({ system: createSystem({ logger: console }), settings: () => settings }, AbortSignal.timeout(30_000));

  it('arrive through a restart of the server and of the engine, and the night is summed up', async () => {
    const ntfy = await serve();
    const drover = await start({ settings: settingsFor(ntfy, 'questions') });
    const odd = '橡树, "old"; a=b & c';
    const steps = [
      asks('Which tree?', ['Elm', 'Ash', 'Yew', odd]),
      asks('Which field?', ['Top', 'Low']),
      asks('Water it?', ['Now', 'Later']),
    ];
    const id = await drover.add({ title: 'Plant 树', steps });
    // The server passes a message on before it stores it, so its restart may lose the last.
    const earlier = await ntfy.subscribe();
    const tree = await button(earlier, odd);

    await ntfy.dispose();
    await ntfy.start();
    const events = await ntfy.subscribe();
    await ntfy.tap(tree);
    const low = await button(events, 'Low');

    await drover.stop();
    for (const each of [tree, { ...low, body: 'Top' }, low, await button(events, 'Top')]) await ntfy.tap(each);
    await drover.start();
    await button(events, 'Later');
    await drover.answer(id, 'Now');
    await drover.reach(id, 'review');
    assert.equal(await drover.read(id, 'answers'), `${odd}\nLow\nNow\n`);

    const asked = titled([...earlier, ...events], 'Needs you: Plant 树').map(({ sequence_id }) => sequence_id);
    const cleared = () => events.filter(({ event }) => event === 'message_clear').map(({ sequence_id }) => sequence_id);
    await until('all to be cleared', () => asked.every((each) => cleared().includes(each)));
    assert.equal(new Set(asked).size, 4);
    await until('the summary', () => titled(events, 'Queue finished')[0]);
    assert.deepEqual(
      titled(events, 'Queue finished').map(({ message }) => message),
      ['In the last 24 hours: 1 to review.\n\nReady, not checked: Plant 树'],
    );
  });

  it("allow a real agent's command and carry written words, on a protected topic", async () => {
    const ntfy = await serve({ closed: true });
    const events = await ntfy.subscribe();
    const command = 'node -e "fs.writeFileSync(`planted`, `oak`)"'.replaceAll('`', "'");
    const drover = await start({ script: turn({ shell: command }, 'Done.'), settings: settingsFor(ntfy, 'all') });
    const id = await drover.add({ steps: [{ prompt: 'Plant' }, asks('语'.repeat(2000), [])] });
    await ntfy.tap(await button(events, 'Allow'));
    assert.ok(events[0].message.includes(command));
    assert.deepEqual(
      events[0].actions.map(({ label }) => label),
      ['Allow', 'Deny'],
    );

    const code = await until('a code', () =>
      events.map(({ message }) => /(\w+) your answer/.exec(message)).find(Boolean),
    );
    await ntfy.write(`${code[1]} By the wall`);
    await drover.reach(id, 'review');
    assert.deepEqual([await drover.read(id, 'planted'), await drover.read(id, 'answers')], ['oak', 'By the wall\n']);
    assert.equal(
      titled(events, 'Needs you')
        .map(({ message }) => message)
        .join('')
        .match(/语/g).length,
      2000,
    );
    assert.doesNotMatch(JSON.stringify(events), new RegExp(`ss word|ss%20word|${LOGIN.authorization.slice(6, 20)}`));
  });

  it('all arrive in spite of the rate limit', async () => {
    const ntfy = await serve({ config: { 'visitor-request-limit-burst': 6, 'visitor-request-limit-replenish': '1s' } });
    const events = await ntfy.subscribe();
    const drover = await start({ settings: settingsFor(ntfy, 'questions') });
    const labels = Array.from({ length: 18 }, (_, index) => `Row ${index}`);
    const id = await drover.add({ steps: [asks('Which row?', labels)] });
    const { url, method, body } = await button(events, 'Row 17');
    assert.deepEqual(
      buttonsIn(events).map(({ label }) => label),
      labels,
    );
    await until('the tap to be let in', async () => (await fetch(url, { method, body })).ok);
    await drover.reach(id, 'review');
    assert.equal(await drover.read(id, 'answers'), 'Row 17\n');
  });

  it('are checked beforehand, with nothing published', async () => {
    const ntfy = await serve({ closed: true });
    const events = await ntfy.subscribe();
    const settings = settingsFor(ntfy, 'all');
    const found = async (webhookUrl = ntfy.webhookUrl) => (await problems({ ...settings, webhookUrl })).join('\n');
    assert.equal(await found(), '');
    const [token] = /tk_\w+/.exec(ntfy.admin('token', 'add', 'me'));
    assert.equal(await found(`${ntfy.url}/farm?auth=${Buffer.from(`Bearer ${token}`).toString('base64url')}`), '');
    assert.match(await found(ntfy.webhookUrl.replace('word', 'ward')), /refuses Drover's login/);
    assert.match(await found(`${ntfy.url}/no/such/topic`), /does not answer as an ntfy topic/);
    for (const rights of ['read-only', 'write-only']) {
      ntfy.admin('access', 'everyone', 'farm', rights);
      assert.match(await found(), /^The ntfy topic can be read or written with no login.*$/);
    }
    ntfy.admin('access', '--reset', 'everyone');
    assert.match(await found(), /^Notifications have no buttons.*$/);
    await ntfy.write('First');
    await until('the first message', () => events[0]);
    assert.deepEqual(
      events.map(({ message }) => message),
      ['First'],
    );
    await ntfy.dispose();
    assert.match(await found(), /cannot be used: /);
  });
});
