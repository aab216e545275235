import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import which from 'which';
import { turn } from '../support/model';
import { writeFiles } from '../support/scratch';
import { describeSystem } from './describe-system';
import { commands, describeSandbox } from './sandbox/fixture';

const pom = (name, more = '') =>
  `<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>${name}</artifactId>` +
  `<version>1</version><packaging>pom</packaging>${more}</project>`;

describeSandbox('a sandbox behind the user’s own proxy', ({ start, serveProxy }) => {
  it('sends it what is allowed and nothing else, and keeps its password from the task', async () => {
    const proxy = await serveProxy({ 'http://allowed.test/a': 'plain' });
    const drover = await start({ env: { HTTP_PROXY: proxy.url, https_proxy: proxy.url } });
    const sandbox = { network: ['allowed.test'], env: ['HTTP_PROXY'] };
    const steps = [
      'curl -sf http://allowed.test/a > got.txt && curl -sfp http://allowed.test/b >> got.txt',
      '! curl -sf http://other.test/ && ! curl -sf https://other.test/',
      '! grep -a "p%4[0]ss" /proc/[0-9]*/environ',
    ];
    const { id, blockedHosts } = await drover.reach(await drover.add(commands(steps, { sandbox })), 'review');
    assert.deepEqual([await drover.read(id, 'got.txt'), blockedHosts], ['plaintunnelled', ['other.test']]);
    assert.deepEqual(proxy.asked, ['GET http://allowed.test/a', 'CONNECT allowed.test:80']);

    const env = { https_proxy: proxy.url.replace('me:', 'nobody:') };
    const refused = await drover.add(commands('curl -v https://allowed.test/', { sandbox, env }));
    assert.match((await drover.reach(refused, 'failed')).results[0].output, /Your own proxy failed: it answered 407/);
  });

  it('takes it from Claude Code’s settings too', async () => {
    const proxy = await serveProxy({ 'http://allowed.test/a': 'plain' });
    const drover = await start({ script: turn({ shell: 'curl -s http://allowed.test/a > got.txt' }, 'Done.') });
    const path = join(drover.env.CLAUDE_CONFIG_DIR, 'settings.json');
    const settings = JSON.parse(readFileSync(path, 'utf8'));
    writeFiles('/', { [path]: JSON.stringify({ ...settings, env: { http_proxy: proxy.url } }) });
    const id = await drover.add({ prompt: 'Fetch', sandbox: { network: ['allowed.test'] } });
    await drover.reach(id, 'review');
    assert.equal(await drover.read(id, 'got.txt'), 'plain');
  });

  const probe = () => execFileSync('mvn', ['-v'], { stdio: 'pipe' });
  describeSystem('Maven', { needs: 'mvn on PATH', probe }, () =>
    it('fetches from the user’s mirror into the task’s home', async () => {
      const mirror = '<mirror><id>ours</id><mirrorOf>central</mirrorOf><url>http://maven.test</url></mirror>';
      const parent = '<parent><groupId>g</groupId><artifactId>parent</artifactId><version>1</version></parent>';
      const proxy = await serveProxy({ 'http://maven.test/g/parent/1/parent-1.pom': pom('parent') });
      const proxies = { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url };
      const drover = await start({ files: { 'pom.xml': pom('child', parent) }, env: proxies });
      writeFiles(drover.env.HOME, { '.m2/settings.xml': `<settings><mirrors>${mirror}</mirrors></settings>` });
      const env = { PATH: `${dirname(which.sync('mvn'))}:${drover.env.PATH}` };
      const id = await drover.add(commands(['mvn -B validate', 'find ~ -name parent-1.pom | grep . > found'], { env }));
      assert.equal((await drover.reach(id, 'review', 150_000)).blockedHosts, undefined);
    }),
  );
});
