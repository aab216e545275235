import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { createProxy } from '../../src/executors/sandbox/launcher/proxy';
import { upstreamFor } from '../../src/executors/sandbox/launcher/upstream';
import { registriesOf } from '../../src/executors/sandbox/registries';
import { scratch, writeFiles } from '../support/scratch';

describe('the user’s own proxy', () => {
  it('is chosen by the way of the request, with the lower-case variable first', () => {
    const variables = { HTTP_PROXY: 'http://upper.test', http_proxy: 'lower.test:3128', HTTPS_PROXY: 'https://s.test' };
    assert.deepEqual(
      ['HTTP', 'HTTPS'].map((way) => upstreamFor(variables, way, 'a.test', 443).href),
      ['http://lower.test:3128/', 'https://s.test/'],
    );
    assert.equal(upstreamFor({ HTTP_PROXY: 'p.test' }, 'HTTPS', 'a.test', 443), undefined);
    assert.throws(
      () => upstreamFor({ HTTPS_PROXY: 'socks5://me:secret@p.test' }, 'HTTPS', 'a.test', 443),
      ({ message }) => /your HTTPS_PROXY/.test(message) && !message.includes('secret'),
    );
  });

  it('is passed by for the names, ports and ranges in NO_PROXY', () => {
    const isDirect = (NO_PROXY) => (name) => !upstreamFor({ HTTPS_PROXY: 'p.test', NO_PROXY }, 'HTTPS', name, 443);
    const direct = ['a.test', 'x.a.test', 'x.b.test', 'x.c.test', 'd.test', '10.1.2.3', 'fd00::1'];
    const others = ['xa.test', 'e.test', '11.1.2.3', 'test'];
    const list = 'A.test, .b.test,*.c.test d.test:443,e.test:80,,10.0.0.0/8,[fd00::1]';
    assert.deepEqual([...direct, ...others].filter(isDirect(list)), direct);
    assert.deepEqual([others.filter(isDirect('*')), others.filter(isDirect(''))], [others, []]);
  });

  it('is asked for no host that is blocked, or that a wildcard leads to this machine by', async () => {
    const [asked, lookedUp] = [[], []];
    const theirs = createServer(({ url }, response) => response.end(String(asked.push(url))));
    await once(theirs.listen(0, '127.0.0.1'), 'listening');
    const ours = createProxy({
      allowed: () => ['named.test', 'direct.test', '*.wild.test'],
      blocked() {},
      upstream: { HTTP_PROXY: `127.0.0.1:${theirs.address().port}`, NO_PROXY: 'direct.test' },
      async resolve(name) {
        lookedUp.push(name);
        if (name === 'unknown.wild.test') throw new Error('Only the proxy can look it up.');
        return [{ address: '127.0.0.1', family: 4 }];
      },
    });
    await once(ours.listen(0, '127.0.0.1'), 'listening');
    const ask = async (name) =>
      (
        await once(get({ host: '127.0.0.1', port: ours.address().port, path: `http://${name}/a?b` }), 'response')
      )[0].resume();
    try {
      const statuses = [];
      for (const name of ['named', 'unknown.wild', 'local.wild', 'direct', 'other'])
        statuses.push((await ask(`${name}.test`)).statusCode);
      assert.deepEqual(statuses, [200, 200, 403, 403, 403]);
      assert.deepEqual(asked, ['http://named.test/a?b', 'http://unknown.wild.test/a?b']);
      assert.deepEqual(lookedUp, ['unknown.wild.test', 'local.wild.test', 'direct.test']);

      theirs.close().closeAllConnections();
      assert.match((await ask('named.test')).statusMessage, /Your own proxy failed.*ECONNREFUSED/);
    } finally {
      for (const server of [ours, theirs]) server.close().closeAllConnections();
    }
  });
});

describe('the registries of a Java project', () => {
  async function found(project, users = {}) {
    const [checkout, home] = [scratch('checkout'), scratch('home')];
    writeFiles(checkout, project);
    writeFiles(home, users);
    const { hosts, files } = await registriesOf([checkout], home, {});
    return { named: hosts.filter((host) => host.endsWith('.test')).sort(), hosts, files };
  }
  const repositories = (name) =>
    `<repositories><repository><id>${name}</id><url>https://${name}.test</url></repository></repositories>`;

  it('come with the user’s switches for npm, and with no token', async () => {
    const kept = 'registry=https://npm.test/\nignore-scripts=true\n';
    const { files } = await found({}, { '.npmrc': `${kept}//npm.test/:_authToken=true\n_auth=secret\ncache=/mine\n` });
    assert.deepEqual(files, { '.npmrc': kept });
  });

  it('are those that Maven fetches from, and the user’s settings come without their secrets', async () => {
    const pom = `<project xmlns="http://schema.test"><url>https://site.test</url>${repositories('own')}
      <!-- ${repositories('old')} -->
      <distributionManagement><repository><url>https://publish.test</url></repository></distributionManagement></project>`;
    const profile = `<id>work</id>${repositories('profile')}`;
    const active = '<activeProfiles><activeProfile>work</activeProfile></activeProfiles>';
    const mirrors = (login) => `<mirrors><mirror><url>https://${login}mirror.test/maven</url></mirror></mirrors>`;
    const settings = `<settings><servers><server><password>secret</password></server></servers>${mirrors('me:secret@')}
      <profiles><profile><properties><key>secret</key></properties>${profile}</profile></profiles>${active}</settings>`;
    const { named, hosts, files } = await found({ 'pom.xml': pom }, { '.m2/settings.xml': settings });
    assert.deepEqual(named, ['mirror.test', 'own.test', 'profile.test']);
    assert.ok(hosts.includes('repo.maven.apache.org'));
    assert.deepEqual(files, {
      '.m2/settings.xml': `<settings>${mirrors('')}<profiles><profile>${profile}</profile></profiles>${active}</settings>\n`,
    });
  });

  it('are those in Gradle’s scripts, in either language', async () => {
    const { named, hosts } = await found({
      'build.gradle': `// https://comment.test\nrepositories { maven { name = 'a'\n url 'https://groovy.test/m' } }`,
      'settings.gradle.kts': 'maven("https://short.test")\nmaven { url = uri("https://kotlin.test") }',
    });
    assert.deepEqual(named, ['groovy.test', 'kotlin.test', 'short.test']);
    assert.ok(hosts.includes('plugins.gradle.org'));
  });
});
