import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { held } from '../support/model';
import { keeperDist } from '../support/sessions';
import { until } from '../support/until';
import { inTurns, timed, withDrover } from './measure';

/** From the signal to the hosting process until another has taken over and answered, with one agent at work. */
export const handover = () =>
  withDrover({ script: () => held().reply }, async (drover) => {
    await drover.add({ prompt: 'Work' });
    await until('the agent', () => drover.model.requests.length);

    const after = (signal) => async () => {
      await drover.stop();
      const host = spawn(process.execPath, [join(keeperDist(), 'drover.cjs'), 'serve'], {
        cwd: drover.repo,
        env: drover.env,
      });
      const log = join(drover.home, 'drover.log');
      await until(
        'it to host',
        () => existsSync(log) && readFileSync(log, 'utf8').includes(`[${host.pid}] info Hosting`),
      );
      await drover.start();
      if (drover.hosting()) throw new Error('The other process was meant to be the host.');
      return timed(async () => {
        host.kill(signal);
        await until('the take-over', drover.hosting);
        await drover.api.list();
      });
    };
    const [killed, closed] = (await inTurns(5, after('SIGKILL'), after('SIGTERM'))).map((times) => Math.max(...times));
    const row = (work, value) => ({ work, value, target: 'under 2 s', met: value < 2000 });
    return [
      row('Host killed → the next one answers, worst of 5', killed),
      row('Host closed → the next one answers, worst of 5', closed),
    ];
  });
