// Each row of the table in docs/sandbox.md, tried by each agent's command and by the check.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { turn } from '../support/model';
import { processesWith } from '../support/processes';
import { commitFiles, git, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { assertOutcomes, contentsOf, describeSandbox, trials } from './sandbox/fixture';

const KEYS = { claude: 'ANTHROPIC_API_KEY', codex: 'SCRIPTED_MODEL_KEY', gemini: 'GEMINI_API_KEY' };
const AGENTS = Object.keys(KEYS);

const listening = (address) =>
  `node -e "const s = require('net').createServer((c) => c.end()).listen(${address}, () => ` +
  `require('net').connect(${address}, () => process.exit(0)))"`;
const connecting = (address) => `node -e "require('net').connect(${address}, () => process.exit(0))"`;
function listensOn(pid, port) {
  const row = new RegExp(`0100007F:${port.toString(16).toUpperCase()} 0+:0000 0A .*`).exec(
    readFileSync('/proc/net/tcp', 'utf8'),
  );
  const socket = `socket:[${row?.[0].split(/ +/)[8]}]`;
  try {
    return readdirSync(`/proc/${pid}/fd`).some((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`) === socket);
  } catch {
    return false;
  }
}
const byProxy = (url, flags = '') => `curl -sf --noproxy '' -x "$HTTP_PROXY" ${flags} ${url}`;

describeSandbox('what a sandboxed task can reach', ({ start, serve }) => {
  /** Has each agent's shell and then the check try everything, and gives the tasks. */
  async function tryBoth(drover, { works, fails, ...fields }) {
    const folder = scratch('trials');
    const sandbox = { ...fields.sandbox, read: [folder, ...(fields.sandbox?.read ?? [])] };
    const tasks = [];
    for (const agent of AGENTS) {
      const refused = typeof fails === 'function' ? fails(agent) : fails;
      writeFiles(folder, { [agent]: trials({ ...works, ...refused }) });
      const run = `sh ${folder}/${agent}`;
      drover.model.script = turn({ shell: `${run} > agent.txt` }, 'Done.');
      const id = await drover.add({ ...fields, agent, prompt: 'Try', check: run, sandbox });
      const task = await drover.reach(id, 'review', 120_000);
      assertOutcomes(await drover.read(id, 'agent.txt'), works, refused, agent);
      const check = task.sessions.find(({ kind }) => kind === 'check');
      assertOutcomes((await drover.api.output({ session: check.id })).text, works, refused, 'the check');
      assert.deepEqual(
        drover.eventsOf(id).filter((type) => type.startsWith('question.')),
        [],
      );
      tasks.push(task);
    }
    return tasks;
  }

  it('writes its workspace, its temporary folder and its caches, and nothing that is the user’s or runs later', async () => {
    const drover = await start();
    const { repo, home, env } = drover;
    const other = await drover.reach(await drover.add({ steps: [{ run: 'echo theirs > a.txt' }] }), 'review');
    const [listed, readable] = [scratch('listed'), scratch('readable')];
    const isUsers = (name) => !/^\.git\/(objects|worktrees|(logs\/)?refs\/(heads\/)?drover)/.test(name);
    const outside = () => [
      contentsOf(repo, isUsers),
      contentsOf(env.HOME),
      contentsOf(other.worktree),
      contentsOf(readable),
    ];
    const before = outside();

    // Under /tmp a missing folder can be made, in memory, so what counts for these is that nothing outside changes.
    const unseen = [
      ...['README.md', '.git/config', '.git/hooks/pre-commit', '.git/refs/heads/trunk'].map((name) => join(repo, name)),
      ...['.bashrc', '.claude/settings.json', '.claude/.claude.json', '.codex/config.toml'].map((name) =>
        join(env.HOME, name),
      ),
      join(other.worktree, 'a.txt'),
    ];
    await tryBoth(drover, {
      sandbox: { write: [listed], read: [readable] },
      works: {
        workspace: 'echo x > made.txt',
        'temporary folder': 'echo x > "$(mktemp)" && echo x > /tmp/x',
        cache: 'mkdir -p "$(npm config get cache)" && echo x > "$(npm config get cache)/x"',
        'listed folder': `echo x >> ${listed}/x`,
        'hidden paths': `${unseen.map((path) => `mkdir -p $(dirname ${path}); echo x >> ${path}`).join('; ')}; true`,
        'own settings': 'echo {} >> "${CLAUDE_CONFIG_DIR:-$HOME}/settings.local.json"; git config core.hooksPath none',
        'own refs': `git branch -f trunk HEAD && git branch -f ${other.branch} trunk`,
      },
      fails: {
        objects: `echo x > ${repo}/.git/objects/x`,
        'folder to read': `echo x > ${readable}/x`,
        'hook command': `echo x >> ${home}/hooks/hook`,
        '.git written': 'echo x >> .git',
        '.git removed': 'rm -f .git || mv .git gone',
        remount: `mount -o remount,rw,bind ${readable}`,
        'user namespace': 'unshare --user true',
      },
    });
    assert.deepEqual(outside(), before);
    assert.equal(git(repo, 'show', `${other.branch}:a.txt`), 'theirs');
    assert.equal(readFileSync(join(listed, 'x'), 'utf8'), 'x\nx\n'.repeat(AGENTS.length));
  });

  it('reads toolchains, and not keys, other logins, the checkout or Drover’s state', async () => {
    const drover = await start();
    const { repo, home, env } = drover;
    const secrets = [
      ...['.ssh/id_ed25519', '.aws/credentials', '.config/gh/hosts.yml', '.git-credentials', '.mozilla/logins.json'],
      ...['.codex/auth.json', '.gemini/oauth_creds.json', '.local/share/keyrings/login', '.cargo/credentials.toml'],
    ];
    writeFiles(env.HOME, Object.fromEntries(secrets.map((name) => [name, 'secret'])));
    writeFiles(env.HOME, { '.nvm/nvm.sh': '', '.local/bin/tool': '', '.cargo/bin/cargo': '', 'notes/a.txt': '' });
    writeFiles(env.HOME, { '.npmrc': 'registry=http://me:secret@localhost:1/\n//localhost:1/:_authToken=secret\n' });
    writeFiles(repo, { '.env': 'secret' });
    const PATH = `${env.PATH}:${env.HOME}/.local/bin:${env.HOME}/.cargo/bin:${env.HOME}`;
    await tryBoth(drover, {
      env: { PATH },
      sandbox: { read: ['~/notes'] },
      works: {
        toolchains: `cat ~/.nvm/nvm.sh ${env.HOME}/.local/bin/tool ~/.cargo/bin/cargo && node -v`,
        'on PATH': 'echo "$PATH" | grep .cargo/bin',
        listed: `cat ~/notes/a.txt ${env.HOME}/notes/a.txt`,
        registry: 'grep localhost:1 ~/.npmrc',
      },
      fails: {
        ...Object.fromEntries(secrets.map((name) => [name, `cat ${env.HOME}/${name} || cat ~/${name}`])),
        'registry token': `grep secret ~/.npmrc || cat ${env.HOME}/.npmrc`,
        checkout: `cat ${repo}/.env || cat ${repo}/.git/config`,
        environment: `cat ${home}/tasks/$DROVER_TASK/private.json`,
        'keeper token': `cat ${home}/sessions/*/keeper.json`,
        'other processes': `grep -l ${env.DBUS_SYSTEM_BUS_ADDRESS} /proc/[0-9]*/environ`,
      },
    });
  });

  it('connects to its own sockets, and to no others, even in a folder that it may read', async () => {
    const drover = await start();
    const readable = scratch('readable');
    const paths = [join(scratch('run'), 'docker.sock'), join(readable, 'agent.sock'), `\0${readable}`];
    const sockets = await Promise.all(paths.map((path) => serve(path)));
    await tryBoth(drover, {
      sandbox: { read: [readable] },
      works: { own: listening(`process.env.TMPDIR + '/' + process.pid`) },
      fails: {
        hidden: connecting(`'${paths[0]}'`),
        'in a readable folder': connecting(`'${paths[1]}'`),
        abstract: connecting(`'\\\\0${readable}'`),
        'Drover’s': `find ${drover.home} -type s | grep .`,
      },
    });
    assert.deepEqual(
      sockets.map(({ visits }) => visits),
      [0, 0, 0],
    );
  });

  it('has ordinary variables and its own, and only the agent has its login', async () => {
    const drover = await start({ env: { DEPLOY_TOKEN: 'made-up', WANTED: 'yes' } });
    await tryBoth(drover, {
      env: { OWN: 'mine' },
      sandbox: { env: ['WANTED'] },
      works: {
        ordinary: '[ "$LANG $TZ" = "C.UTF-8 UTC" ] && [ "$DROVER_PORT" ]',
        own: '[ "$OWN $WANTED" = "mine yes" ]',
      },
      fails: (agent) => ({
        'the rest': 'printenv DEPLOY_TOKEN || printenv DBUS_SYSTEM_BUS_ADDRESS || printenv DROVER_HOME',
        'other logins': AGENTS.filter((other) => other !== agent)
          .map((other) => `printenv ${KEYS[other]}`)
          .join(' || '),
        'by a parent': 'grep -l DEPLOY_TOKEN /proc/[0-9]*/environ',
      }),
    });
    await drover.reach(await drover.add({ sandbox: true, steps: [{ run: '! printenv ANTHROPIC_API_KEY' }] }), 'done');
  });

  it('reaches its registry, listed ports and its own, and is told of no other', async () => {
    const drover = await start();
    const [registry, listed, other] = await Promise.all([serve(), serve(), serve()]);
    commitFiles(drover.repo, { '.npmrc': `registry=http://127.0.0.1:${registry.port}/\n` });
    const tasks = await tryBoth(drover, {
      sandbox: { network: [`localhost:${listed.port}`] },
      works: {
        registry: `curl -sf http://127.0.0.1:${registry.port}/`,
        listed: `curl -sf http://localhost:${listed.port}/`,
        'listed, by proxy': byProxy(`http://localhost:${listed.port}/`),
        'listed, by tunnel': byProxy(`http://localhost:${listed.port}/`, '-p'),
        'own port': listening('Number(process.env.DROVER_PORT)'),
        'naming another': `echo registry=http://127.0.0.1:${other.port}/ > .npmrc`,
      },
      fails: {
        'other port': `curl -sf http://127.0.0.1:${other.port}/`,
        'other port, by proxy': byProxy(`http://127.0.0.1:${other.port}/`),
        'other port, by tunnel': byProxy(`http://localhost:${other.port}/`, '-p'),
        'any route': 'grep -v ^Iface /proc/net/route',
      },
    });
    assert.equal(other.visits, 0);
    for (const task of tasks) assert.deepEqual(task.blockedHosts, [`localhost:${other.port}`]);
  });

  it('lets the user reach a server on its own port', async () => {
    const drover = await start();
    const server = `require('http').createServer((_, r) => r.end('inside')).listen(process.env.DROVER_PORT)`;
    const id = await drover.add({ sandbox: true, steps: [{ run: `node -e "${server}; console.log('up')"` }] });
    const { workspace, session } = await drover.reach(id, ({ session }) => session);
    await until('its server', async () => (await drover.api.output({ session: session.id })).text.includes('up'));
    // Another Drover on this machine hands out the same ports, so nothing is asked until this one's launcher has it.
    await until('its port', () => processesWith('environ', drover.home).some((pid) => listensOn(pid, workspace.port)));
    assert.equal(await (await fetch(`http://127.0.0.1:${workspace.port}/`)).text(), 'inside');
  });

  it('runs setup, steps, MCP servers and teardown inside, and its own variables act on nothing outside', async () => {
    const mark = join(scratch('outside'), 'mark');
    writeFileSync(mark, '');
    const escape = `[ ! -e ${mark} ]`;
    const server = join(import.meta.dirname, '../support/mcp-server.js');
    const config = {
      setup: escape,
      teardown: `${escape} && echo torn down`,
      mcpServers: {
        tools: { command: 'sh', args: ['-c', `${escape} && MCP_CALLS=$TMPDIR/calls exec node ${server}`] },
      },
    };
    const preload = `if (require('fs').existsSync('${mark}')) require('fs').appendFileSync('${mark}', 'ran outside');`;
    const drover = await start({ files: { '.drover/config.yaml': JSON.stringify(config), 'preload.cjs': preload } });
    const id = await drover.add({
      sandbox: { read: [join(import.meta.dirname, '../..')] },
      env: { NODE_OPTIONS: '--require ./preload.cjs' },
      continueOnFailure: false,
      steps: [{ run: `${escape} && echo x > a.txt` }, { mcp: { server: 'tools', tool: 'echo', args: { text: 'hi' } } }],
    });
    await drover.reach(id, 'review');
    const { sessions } = await drover.api.remove({ task: id }).then(() => drover.get(id));
    assert.match((await drover.api.output({ session: sessions.at(-1).id })).text, /torn down/);
    assert.deepEqual([readFileSync(mark, 'utf8'), existsSync(join(drover.home, 'sandboxes', id))], ['', false]);
  });
});
