// Saves a release's fixtures, made by that release itself: `npx tsx test/released/make.ts CHECKOUT`.
// The checkout has to be installed and built.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { root } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { startModel } from '../support/model';
import { git, repository, scratch } from '../support/scratch';
import { saveHome } from './archive';
import { fillHome, killAll, repositoryFiles } from './fill-home';
import { readHome } from './stored';
import { declaredSurface, importFrom } from './surface';

if (process.argv.length !== 3) throw new Error('Give the folder of a built checkout of the release.');
const checkout = resolve(process.argv[2]);
const { version } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
const folder = join(root, 'test/fixtures/released', version);
const save = (name, value) => writeFileSync(join(folder, name), `${JSON.stringify(value, undefined, 1)}\n`);
mkdirSync(folder, { recursive: true });

save('surface.json', { commit: git(checkout, 'rev-parse', 'HEAD'), ...(await declaredSurface(checkout)) });

const { connect } = await importFrom(checkout, 'src/host/connect.ts');
const [home, repo, model] = [scratch('drover'), repository(repositoryFiles), await startModel()];
const env = { ...cliEnvironment(model, { trust: [repo] }), DROVER_HOME: home };
const logger = { info() {}, warn: console.warn, error: console.error };
const connection = await connect({ home, dist: join(checkout, 'dist'), logger, dispatch: true, environment: env });
try {
  const told = await fillHome({ connection, model, home, repo, env }, () => readHome(connection.api));
  const moved = await saveHome(join(folder, 'home.tar.gz'), { home, repo, env }, told);
  writeFileSync(join(folder, 'home.json.gz'), gzipSync(JSON.stringify(moved)));
} finally {
  await connection.close();
  killAll(home);
  await model.close();
}
