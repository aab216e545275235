import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/** A webhook service on loopback. It answers with each of `replies` in turn (a status, or `never`), and then 200. */
export async function startReceiver() {
  const posts = [];
  const replies = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => '');
    posts.push({ url: new URL(request.url, url), headers: request.headers, body });
    const reply = replies.shift() ?? 200;
    if (reply !== 'never') response.writeHead(reply, { location: `${url}/elsewhere` }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, posts, replies, close: () => server.close().closeAllConnections() };
}
