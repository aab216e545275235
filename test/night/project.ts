import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { bareEnvironment, commitFiles, repository } from '../support/scratch';

const ROUTES = 200;

const route = (name) =>
  `module.exports = (app) => app.get('/${name}', (request, response) => response.json('${name}'));`;

const APP = `const app = require('express')();
for (const name of require('node:fs').readdirSync(__dirname + '/routes')) require('./routes/' + name)(app);
module.exports = app;
`;

/** Starts the server, and asks it for the routes that are named, or for all. */
const TEST = `const assert = require('node:assert');
const all = require('node:fs').readdirSync('src/routes').map((file) => file.replace('.js', ''));
const server = require('../src/app').listen(process.env.DROVER_PORT, '127.0.0.1', async (error) => {
  assert.ifError(error);
  for (const name of process.argv[2] ? process.argv.slice(2) : all)
    assert.equal(await (await fetch('http://127.0.0.1:' + server.address().port + '/' + name)).json(), name);
  server.close();
});
`;

/** An Express server with a lockfile, whose settings name a setup and a check and no other command. */
export async function makeProject(registry) {
  const scripts = { test: 'node test/routes.js', lint: 'node --check src/app.js' };
  const routes = Array.from({ length: ROUTES }, (_, index) => [`src/routes/r${index}.js`, route(`r${index}`)]);
  const repo = repository({
    'package.json': JSON.stringify({ name: 'shop', private: true, scripts, dependencies: { express: '*' } }),
    '.npmrc': `registry=${registry.url}/\naudit=false\nfund=false\nupdate-notifier=false\n`,
    '.gitignore': 'node_modules\n',
    '.drover/config.yaml': 'setup: npm ci\ndefaults:\n  check: npm test\n',
    'src/app.js': APP,
    'test/routes.js': TEST,
    ...Object.fromEntries(routes),
  });
  await promisify(execFile)('npm', ['install'], { cwd: repo, env: bareEnvironment() });
  rmSync(join(repo, 'node_modules'), { recursive: true });
  commitFiles(repo, {}, 'Add the lockfile');
  return repo;
}

/** What the agent of one task runs, in order. No two tasks share a command. */
export const commandsFor = (name, index) => [
  `sed s/r0/${name}/g src/routes/r0.js > src/routes/${name}.js`,
  [
    `npm install which && npx node-which node > ${name}.txt`,
    `npm run lint -- ${name}`,
    `git stash -u -m ${name} && git stash pop`,
  ][index % 3],
  `node test/routes.js ${name}`,
  `git add -A && git commit -m "Add the ${name} route"`,
];
