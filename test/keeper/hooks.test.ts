import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { HOOK_URL_PLACEHOLDER } from '../../src/engine/ports/sessions';
import { scratch } from '../support/scratch';
import { until } from '../support/until';
import { useSessions } from './fixture';

function pathWithoutCurl() {
  const folder = scratch('bin');
  for (const name of ['sh', 'cat']) symlinkSync(`/bin/${name}`, join(folder, name));
  return folder;
}

describe('hooks', () => {
  const fixture = useSessions();

  /** A session that does nothing but hand its inbox to the test. */
  async function inbox() {
    const session = await fixture.start('echo "$DROVER_HOOK_URL $DROVER_HOOK_SECRET" > inbox; cat');
    const [url, secret] = (await session.file('inbox')).split(' ');
    const post = (path, body, options = {}) =>
      fetch(url + path, { method: 'POST', body, headers: { 'x-drover-secret': secret }, ...options });
    return { ...session, seen: await session.attach(), url, secret, post };
  }

  for (const [way, env] of [
    ['as installed', () => ({ http_proxy: 'http://127.0.0.1:1' })],
    ['where there is no curl', () => ({ PATH: pathWithoutCurl(), NODE_OPTIONS: '--no-such-option' })],
  ]) {
    it(`journals a note and holds a hook until it is answered, ${way}`, async () => {
      const script = `echo '{"n":"é"}' | $HOOK note first; echo '[2]' | $HOOK hold second > reply`;
      const session = await fixture.start(script, { env: env() });
      const seen = await session.attach();
      const held = await until('the held hook', () => seen.entries.find((entry) => entry.held));
      assert.equal(await seen.terminal.reply(held.seq, { allow: '✓' }), true);
      assert.equal(await seen.terminal.reply(held.seq, { allow: 'again' }), false);

      assert.deepEqual(await seen.exit(), { code: 0, cause: 'exited' });
      assert.equal(await session.file('reply'), '{"allow":"✓"}');
      assert.equal(await session.text(), '');
      assert.deepEqual(
        seen.entries.slice(0, 3).map((entry) => ({ ...entry, atMs: 0 })),
        [
          { seq: 1, atMs: 0, type: 'hook', channel: 'first', body: { n: 'é' }, held: false },
          { seq: 2, atMs: 0, type: 'hook', channel: 'second', body: [2], held: true },
          { seq: 3, atMs: 0, type: 'hook-closed', hook: 2, answered: true },
        ],
      );
    });

    it(`prints nothing and succeeds when it is refused, ${way}`, async () => {
      const run = await fixture.run(`echo {} | DROVER_HOOK_SECRET=wrong $HOOK hold x`, { env: env() });
      assert.deepEqual([run.exit.code, await run.text(), run.seen.entries.length], [0, '', 1]);
    });
  }

  it('does nothing outside a session', () => {
    assert.equal(execFileSync('/bin/sh', ['-c', `${fixture.sessions.hookCommand} note x`], { env: {} }).length, 0);
  });

  it('keeps a hook open while no engine is attached', async () => {
    const { seen, post, attach } = await inbox();
    const response = post('/hold/ask', '{}');
    const { seq } = await seen.entry('hook');
    seen.detach();
    assert.equal(await (await attach(seq)).terminal.reply(seq, 'later'), true);
    assert.equal(await (await response).json(), 'later');
  });

  it('journals that the caller of a held hook went away', async () => {
    const { seen, post } = await inbox();
    const caller = new AbortController();
    const response = post('/hold/ask', '{}', { signal: caller.signal });
    const { seq } = await seen.entry('hook');
    caller.abort();
    await assert.rejects(response);
    assert.equal((await seen.entry('hook-closed')).answered, false);
    assert.equal(await seen.terminal.reply(seq, {}), false);
  });

  it("refuses no secret, another session's secret, and bodies or paths that are not hooks", async () => {
    const [mine, other] = await Promise.all([inbox(), inbox()]);
    const status = async (...args) => (await mine.post(...args)).status;
    assert.equal(await status('/note/x', '{}', { headers: {} }), 403);
    assert.equal(await status('/note/x', '{}', { headers: { 'x-drover-secret': other.secret } }), 403);
    assert.equal(await status('/note/x', 'not json'), 400);
    assert.equal(await status('/note/x', '['.repeat(1e5) + ']'.repeat(1e5)), 400);
    assert.equal(await status('/note/x', JSON.stringify('x'.repeat(9 * 2 ** 20))), 413);
    assert.equal(await status('/other/x', '{}'), 404);
    assert.equal(await status('/note/x', undefined, { method: 'GET' }), 404);
    assert.equal(await status('/note/x', JSON.stringify('x'.repeat(5 * 2 ** 20))), 200);

    await mine.seen.terminal.screen();
    assert.deepEqual(
      mine.seen.entries.map(({ seq, body }) => [seq, body.length]),
      [[1, 5 * 2 ** 20]],
    );
  });

  it("writes the inbox's address into the session's files before the process starts", async () => {
    const path = join(fixture.sessions.folder('with-files'), 'in', 'settings.json');
    const run = await fixture.run(`cat ${path}; echo " $DROVER_HOOK_URL"`, {
      id: 'with-files',
      files: { 'in/settings.json': HOOK_URL_PLACEHOLDER },
    });
    const url = readFileSync(path, 'utf8');
    assert.match(url, /^http:\/\/127\.0\.0\.1:\d+$/);
    assert.equal(await run.text(), `${url} ${url}\n`);
  });
});
