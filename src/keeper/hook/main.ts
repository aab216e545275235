// `hook note|hold CHANNEL` posts stdin to the session's keeper and prints the reply. It stands in where there is no
// curl. Whatever goes wrong, it prints nothing and succeeds: an agent treats a failed hook as a reason to stop.
import { request } from 'node:http';
import { HOOK_SECRET_HEADER, HOOK_SECRET_VARIABLE, HOOK_URL_VARIABLE } from './names';

const [mode = '', channel = ''] = process.argv.slice(2);
const { [HOOK_URL_VARIABLE]: url = '', [HOOK_SECRET_VARIABLE]: secret = '' } = process.env;

process.on('uncaughtException', () => process.exit(0));

const post = request(`${url}/${mode}/${channel}`, {
  method: 'POST',
  agent: false,
  headers: { [HOOK_SECRET_HEADER]: secret, 'content-type': 'application/json' },
});
post.on('response', (response) => (response.statusCode === 200 ? response.pipe(process.stdout) : process.exit(0)));
process.stdin.pipe(post);
