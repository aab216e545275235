// Saves a release's fixtures, made by that release itself: `npx tsx test/released/make.ts CHECKOUT`.
// The checkout has to be installed and built. A home that has been saved is kept, and the rest is made again.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { cliEnvironment } from '../support/clis';
import { startModel } from '../support/model';
import { git, repository, scratch } from '../support/scratch';
import { answersOf } from './answers';
import { saveHome } from './archive';
import { fillHome, killAll, repositoryFiles } from './fill-home';
import { connectWith, fixture } from './releases';
import { readHome } from './stored';
import { declaredSurface } from './surface';

if (process.argv.length !== 3) throw new Error('Give the folder of a built checkout of the release.');
const checkout = resolve(process.argv[2]);
const { version } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
const save = (name, value) => writeFileSync(fixture(version, name), `${JSON.stringify(value, undefined, 1)}\n`);

async function makeHome() {
  const [home, repo, model, errors] = [scratch('drover'), repository(repositoryFiles), await startModel(), []];
  const env = { ...cliEnvironment(model, { trust: [repo] }), DROVER_HOME: home };
  const connection = await connectWith(checkout, env, { dispatch: true, errors });
  try {
    const told = await fillHome({ connection, model, home, repo, env }, () => readHome(connection.api));
    if (errors.length > 0) throw new Error(`The engine logged errors:\n${errors.join('\n')}`);
    const moved = await saveHome(fixture(version, 'home.tar.gz'), { home, repo, env }, told);
    writeFileSync(fixture(version, 'home.json.gz'), gzipSync(JSON.stringify(moved)));
  } finally {
    await connection.close();
    killAll(home);
    await model.close();
  }
}

mkdirSync(fixture(version), { recursive: true });
save('surface.json', { commit: git(checkout, 'rev-parse', 'HEAD'), ...(await declaredSurface(checkout)) });
if (!existsSync(fixture(version, 'home.tar.gz'))) await makeHome();
save('answers.json', await answersOf(checkout, version));
