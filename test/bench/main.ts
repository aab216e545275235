import { cpus, loadavg } from 'node:os';
import { activation } from './activation';
import { conversation } from './conversation';
import { crowd } from './crowd';
import { cycles } from './cycles';
import { executors } from './executors';
import { flood } from './flood';
import { forecast } from './forecast';
import { handover } from './handover';
import { history } from './history';
import { launch } from './launch';
import { landing, night, workspace } from './minutes';
import { panel } from './panel';
import { sandbox } from './sandbox';
import { list, sizes } from './sizes';
import { screens, turns } from './turns';

const benchmarks = {
  workspace,
  landing,
  night,
  ...sizes,
  list,
  turns,
  screens,
  cycles,
  launch,
  sandbox,
  flood,
  crowd,
  activation,
  history,
  panel,
  conversation,
  forecast,
  handover,
};
/** Run only when named. */
const asRoot = { executors };
const all = { ...benchmarks, ...asRoot };
const named = process.argv.slice(2);
const unknown = named.filter((name) => !(name in all));
if (unknown.length > 0) throw new Error(`No benchmark "${unknown[0]}". There are: ${Object.keys(all).join(', ')}.`);

const shown = (value, unit) => `${value >= 100 ? Math.round(value) : Number(value.toPrecision(2))} ${unit}`;
const line = (...cells) => console.log(`| ${cells.join(' | ')} |`);

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}, load ${loadavg()[0].toFixed(1)}\n`);
line('Work', 'Drover', 'Baseline', 'Ratio', 'Target', 'Met');
line(...Array(6).fill('---'));
for (const name of named.length > 0 ? named : Object.keys(benchmarks)) {
  for (const { work, value, unit = 'ms', baseline, target = '', met } of await all[name]()) {
    const against = baseline
      ? [`${shown(baseline.value, unit)}, ${baseline.name}`, (value / baseline.value).toFixed(2)]
      : ['', ''];
    line(work, shown(value, unit), ...against, target, met === undefined ? '' : met ? 'yes' : 'no');
  }
}
