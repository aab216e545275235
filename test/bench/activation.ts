import { figuresFrom } from './in-host';
import { inTurns, median } from './measure';
import { homeWithTasks } from './stored-tasks';

export async function activation() {
  const homes = [await homeWithTasks(1000), await homeWithTasks(10_000)];
  const activate =
    ({ home, repo }) =>
    () =>
      figuresFrom('activation.host.ts', { folder: repo, env: { DROVER_HOME: home } });
  const samples = await inTurns(3, ...homes.map(activate));
  const row = (work, field, limitMs) => {
    const [few, many] = samples.map((runs) => median(runs.map((figures) => figures[field])));
    return {
      work,
      value: many,
      baseline: { name: 'at 1,000', value: few },
      target: `under ${limitMs} ms`,
      met: Math.max(few, many) < limitMs,
    };
  };
  return [
    row('Activation → tree filled, 10,000 tasks', 'filledMs', 300),
    row('Longest stall meanwhile', 'stallMs', 50),
  ];
}
