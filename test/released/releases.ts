import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { root } from '../cli/drover';
import { startModel } from '../support/model';
import { until } from '../support/until';
import { openHome } from './archive';
import { killAll } from './fill-home';
import { importFrom } from './surface';

const FIXTURES = join(root, 'test/fixtures/released');

export const versions = () => readdirSync(FIXTURES);
export const fixture = (version, name = '') => join(FIXTURES, version, name);
export const readFixture = (version, name) => JSON.parse(readFileSync(fixture(version, name), 'utf8'));

/** Connects with the code of a built checkout. `errors` collects what its engine logs as such. */
export async function connectWith(checkout, env, { dispatch, errors }) {
  const { connect } = await importFrom(checkout, 'src/host/connect.ts');
  const logger = { info() {}, warn() {}, error: (message) => void errors.push(message) };
  return connect({ home: env.DROVER_HOME, dist: join(checkout, 'dist'), logger, dispatch, environment: env });
}

/** A release's saved home, under the engine of `checkout`. `told` is what the release's own Api said of it. */
export async function openReleased(version, { checkout = root, dispatch = false, script = undefined } = {}) {
  const [model, errors] = [await startModel(script), []];
  const notes = JSON.parse(gunzipSync(readFileSync(fixture(version, 'home.json.gz'))).toString());
  const { notes: told, ...place } = await openHome(fixture(version, 'home.tar.gz'), model, notes);
  const connection = await connectWith(checkout, place.env, { dispatch, errors });
  const idOf = (title) => told.tasks[title].detail.id;
  return {
    ...{ ...place, told, model, errors, api: connection.api },
    idOf,
    /** Waits for the tasks that reach their end even while nothing starts work. */
    async settle() {
      const isRunning = async (title) => (await connection.api.get({ task: idOf(title) })).state === 'running';
      for (const title of ['Landing', 'In a step', 'Turn ended unseen'])
        await until(`${title} to end`, async () => !(await isRunning(title)));
    },
    async close() {
      await connection.close();
      killAll(place.home);
      await model.close();
    },
  };
}
