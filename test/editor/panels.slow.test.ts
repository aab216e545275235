import { join } from 'node:path';
import { connect } from '../../src/host/connect';
import { cliEnvironment } from '../support/clis';
import { startModel } from '../support/model';
import { quiet } from '../support/logger';
import { repository } from '../support/scratch';
import { until } from '../support/until';
import { startWorkbench } from '../support/workbench';
import { cycles } from './panels/cycles';
import { inPlace } from './panels/in-place';
import { report } from './panels/report';
import { taskPanel } from './panels/task-panel';
import { terminal } from './panels/terminal';
import { twoWindows } from './panels/two-windows';

/** One launch serves every test here, in order: the report is of the tasks that ran before it. */
describe('the panels, on the installed VSIX', function () {
  this.timeout(300_000);

  const day = {
    async queue(value) {
      const [{ id }] = await day.connection.api.submit({ folder: day.repo, source: { value } });
      return id;
    },
    reaches: (task, wanted) =>
      until(
        async () => `${wanted}, in ${JSON.stringify(await day.connection.api.get({ task }))}`,
        async () => (await day.connection.api.get({ task })).state === wanted,
      ),
    /** The tree follows the Api a moment later. `standing` is what the row says once it has stopped moving. */
    async showLog(title, standing) {
      await day.window.command('View: Close All Editor Groups');
      await until('no tabs', async () => (await day.window.page.locator('.tabs-container .tab').count()) === 0);
      await day.window.row(standing ? `${title}, ${standing}` : title).click();
      return day.window.webview(`.task:has(h1:has-text(${JSON.stringify(title)}))`);
    },
  };

  before(async () => {
    day.repo = repository({ 'src/gate.js': 'one\ntwo\nthree\n' });
    day.model = await startModel();
    day.bench = await startWorkbench({ env: cliEnvironment(day.model, { trust: [day.repo], subscription: true }) });
    day.window = await day.bench.open(day.repo);
    await day.window.showSidebar();
    await day.window.command('Notifications: Toggle Do Not Disturb Mode');
    const dist = join(import.meta.dirname, '../../dist');
    day.connection = await connect({ dist, environment: day.bench.env, logger: quiet, dispatch: false });
  });

  afterEach(function () {
    return day.bench.recordFailure(this.currentTest);
  });

  after(async () => {
    await day.connection?.close();
    await day.bench?.stop();
    await day.model?.close();
  });

  describe("a task's panel", () => taskPanel(day));
  describe('its terminal', () => terminal(day));
  describe('the report', () => report(day));
  describe('a job that respawns', () => cycles(day));
  describe("a task in the user's own folder", () => inPlace(day));
  describe('two windows on one queue', () => twoWindows(day));
});
