import { program } from '../git/repositories';
import { cliEnvironment } from '../support/clis';
import { startModel } from '../support/model';
import { repository, withoutSandbox } from '../support/scratch';
import { startWorkbench } from '../support/workbench';
import { busyTree } from './day/busy-tree';
import { firstRun } from './day/first-run';
import { firstTask } from './day/first-task';
import { questions } from './day/questions';
import { queueing } from './day/queueing';
import { reviewing } from './day/reviewing';
import { files, Stage } from './day/stage';
import { upkeep } from './day/upkeep';

// A workbench takes long to start, so these scenes share one, in order. The agent is the real Claude Code.
describe('a day in the editor, on the installed VSIX', function () {
  this.timeout(300_000);
  const stage = new Stage();
  let bench;

  before(async () => {
    stage.repo = repository(files);
    stage.model = await startModel((request) => stage.reply(request));
    const env = withoutSandbox(cliEnvironment(stage.model, { trust: [stage.repo] }));
    const gh = program('gh', 'cat > /dev/null; echo https://example.com/pull/1');
    bench = await startWorkbench({ env: { ...env, PATH: `${gh}:${env.PATH}` } });
    stage.env = bench.env;
    stage.window = await bench.open(stage.repo);
    await stage.window.showSidebar();
  });

  afterEach(async function () {
    await bench.recordFailure(this.currentTest);
    await stage.tidy();
  });

  after(async () => {
    await bench?.stop();
    await stage.model?.close();
  });

  describe('the first run', () => firstRun(stage));
  describe('the first task', () => {
    firstTask(stage);
    reviewing(stage);
  });
  describe('a full queue', () => queueing(stage));
  describe('questions', () => questions(stage));
  describe('a busy tree', () => busyTree(stage));
  describe('upkeep', () => upkeep(stage));
});
