import { scratch } from '../support/scratch';
import { figuresFrom } from './in-host';
import { inTurns, median } from './measure';
import { homeWithTasks } from './stored-tasks';

export async function activation() {
  const [few, many] = [await homeWithTasks(1000), await homeWithTasks(10_000)];
  const activate =
    ({ home, repo }, profileFolder = undefined) =>
    () =>
      figuresFrom('activation.host.ts', { folder: repo, env: { DROVER_HOME: home }, profileFolder });
  // A profile that has run Drover before has its compiled code.
  const used = scratch('profile');
  await activate(few, used)();
  const samples = await inTurns(3, activate(few, used), activate(many, used), activate(few));
  const rows = (work, field, limitMs) => {
    const [atFew, atMany, atFirst] = samples.map((runs) => median(runs.map((figures) => figures[field])));
    const row = (which, value) => ({
      work: `${work}, ${which}`,
      value,
      target: `under ${limitMs} ms`,
      met: value < limitMs,
    });
    return [
      row('1,000 tasks', atFew),
      row('10,000 tasks', atMany),
      row('the first start after an update, 1,000', atFirst),
    ];
  };
  return [...rows('Activation → tree filled', 'filledMs', 300), ...rows('Longest stall meanwhile', 'stallMs', 50)];
}
