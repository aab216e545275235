import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { postWebhook, readLines } from '../../src/system/webhook';
import { startReceiver } from '../support/receiver';
import { until } from '../support/until';

const brief = { timeoutMs: 30_000, retryDelaysMs: [1, 1] };

describe('posting a webhook', () => {
  let receiver, warnings;
  const logger = { warn: (message) => warnings.push(message) };
  const post = ({ url = `${receiver.url}/secret-topic`, signal = new AbortController().signal, ...patience } = {}) =>
    postWebhook({ url, headers: { 'x-kind': 'test' }, body: 'héllo' }, logger, signal, { ...brief, ...patience });

  beforeEach(async () => {
    receiver = await startReceiver();
    warnings = [];
  });
  afterEach(() => receiver.close());

  it('delivers the body and headers once', async () => {
    assert.equal(await post(), true);
    assert.deepEqual(
      receiver.posts.map(({ url, headers, body }) => [url.pathname, headers['x-kind'], body]),
      [['/secret-topic', 'test', 'héllo']],
    );
  });

  it('tries again while the service is down or busy', async () => {
    receiver.replies.push(503, 429);
    assert.equal(await post(), true);
    assert.equal(receiver.posts.length, 3);
    assert.deepEqual(warnings, []);
  });

  it('gives up after its last try, and logs the host but not the secret path', async () => {
    receiver.replies.push(500, 500, 500);
    assert.equal(await post(), false);
    assert.equal(receiver.posts.length, 3);
    assert.deepEqual(warnings, [`The webhook at ${new URL(receiver.url).host} was not delivered: it answered 500.`]);
  });

  for (const status of [403, 307]) {
    it(`neither repeats nor follows a ${status}`, async () => {
      receiver.replies.push(status);
      assert.equal(await post(), false);
      assert.equal(receiver.posts.length, 1);
    });
  }

  it('stops waiting for a service that never answers', async () => {
    receiver.replies.push('never');
    assert.equal(await post({ timeoutMs: 50, retryDelaysMs: [] }), false);
    assert.match(warnings[0], /no answer in 50 ms/);
  });

  for (const [moment, reply] of [
    ['a request', 'never'],
    ['the wait to try again', 503],
  ]) {
    it(`ends quietly when cancelled during ${moment}`, async () => {
      const cancel = new AbortController();
      receiver.replies.push(reply);
      const posting = post({ signal: cancel.signal, timeoutMs: 600_000, retryDelaysMs: [600_000] });
      await until('the first try', () => receiver.posts.length);
      cancel.abort();
      assert.equal(await posting, false);
      assert.deepEqual(warnings, []);
    });
  }

  it('sends a name and password in the address as a login', async () => {
    assert.equal(await post({ url: receiver.url.replace('//', '//me:p%40ss@') }), true);
    assert.equal(receiver.posts[0].headers.authorization, `Basic ${btoa('me:p@ss')}`);
  });
});

describe('reading the lines of a response', () => {
  let server;
  afterEach(() => server.close().closeAllConnections());

  async function read(respond, silenceMs) {
    await once((server = createServer((_, response) => respond(response))).listen(0, '127.0.0.1'), 'listening');
    return readLines(`http://127.0.0.1:${server.address().port}`, new AbortController().signal, silenceMs);
  }

  it('joins a character that arrives in two pieces', async () => {
    const bytes = Buffer.from('one\n语\n');
    let open;
    const lines = await read((response) => (open = response).write(bytes.subarray(0, 5)));
    assert.equal((await lines.next()).value, 'one');
    open.end(bytes.subarray(5));
    assert.equal((await lines.next()).value, '语');
    assert.ok((await lines.next()).done);
  });

  it('gives up on a connection that falls silent', async () => {
    const lines = await read((response) => response.flushHeaders(), 100);
    await assert.rejects(lines.next(), /nothing came for 100 ms/);
  });

  it('names a refusal', async () => {
    const lines = await read((response) => response.writeHead(403).end());
    await assert.rejects(lines.next(), /it answered 403/);
  });
});
