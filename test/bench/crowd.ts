import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository, scratch } from '../support/scratch';
import { figuresFrom } from './in-host';
import { median, quantile } from './measure';
import { outputFile, print, recording } from './recorded-output';

/** In this recording Claude Code is at work, with its spinner going, between these times. */
const [WORK_FROM, WORK_TO] = [8, 48];

export async function crowd() {
  const folder = scratch('crowd');
  const [REPLAY, REPLAYER, restFile] = ['replay.json', 'replayer', 'rest'].map((name) => join(folder, name));
  const events = recording('claude-silent-tool-45s.cast.gz');
  const between = (from, to) => events.filter(([seconds]) => seconds >= from && seconds < to);
  const parts = {
    opening: between(0, WORK_FROM),
    working: between(WORK_FROM, WORK_TO),
    ending: between(WORK_TO, Infinity),
  };
  writeFileSync(REPLAY, JSON.stringify({ ...parts, restFile }));
  writeFileSync(REPLAYER, `#!/bin/sh\nexec ${process.execPath} ${join(import.meta.dirname, 'replayer.cjs')}\n`, {
    mode: 0o755,
  });
  const scripts = { echo: 'cat', flood: `while [ ! -e ${restFile} ]; do ${print(outputFile(10))}; done; sleep 600` };
  const repo = repository({ '.drover/config.yaml': JSON.stringify({ scripts }) });

  // A remote extension host, as code-server's is, would otherwise keep searching every process for ports to forward.
  const settings = { 'remote.autoForwardPortsSource': 'output' };
  const figures = await figuresFrom('crowd.host.ts', { folder: repo, settings, env: { REPLAY, REPLAYER } });
  const { echoes, megabytes } = figures;
  const of = (load, field) => median(figures[load].map((sample) => sample[field]));
  const [idleKeepers, idleHost, editorAlone] = [of('idle', 'keepers'), of('idle', 'host'), of('withoutDrover', 'host')];
  const under = (limit, work, value, unit = 'ms', baseline = undefined) => ({
    work,
    value,
    unit,
    baseline,
    target: `under ${limit} ${unit}`,
    met: value < limit,
  });
  const idle = { name: 'the same host, idle', value: of('alone', 'p99') };
  return [
    under(10, '50 sessions at work: event loop delay, p99', of('busy', 'p99'), 'ms', idle),
    under(20, 'The same with a panel open', of('withPanel', 'p99'), 'ms', idle),
    under(100, 'All 50 keepers at work', of('busy', 'keepers'), '% of a core'),
    under(50, 'A key echoes beside them and a flood', median(echoes)),
    under(50, 'The same, p95', quantile(echoes, 0.95)),
    under(1, '50 sessions idle: keepers and the whole host', idleKeepers + idleHost, '% of a core', {
      name: 'the host before Drover is active',
      value: editorAlone,
    }),
    { work: 'Of that, the keepers', value: idleKeepers, unit: '% of a core' },
    under(25, 'Private memory of the largest keeper, one flooded', megabytes, 'MB'),
  ];
}
