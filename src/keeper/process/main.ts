// A keeper: the detached process that owns one session. Whoever starts it speaks to it over stdin and stdout.
import { MINUTE_MS } from '../../base/time';
import { identify } from '../../processes/process-table';
import { Inbox } from './inbox';
import { Keeper } from './keeper';

/** A spare is asked for while a workspace is made. One that is still unused after this long is not needed. */
const SPARE_LIFE_MS = MINUTE_MS;

async function main(): Promise<void> {
  const [self, inbox] = await Promise.all([identify(process.pid), Inbox.listen()]);
  if (!self) throw new Error('The list of processes cannot be read.');
  const keeper = new Keeper(self, inbox, () => process.exit());
  process.on('exit', () => keeper.stopListening());

  const exitIfSpare = () => keeper.session ?? process.exit();
  setTimeout(exitIfSpare, SPARE_LIFE_MS);
  void keeper.accept(process.stdin, process.stdout, true).then(exitIfSpare);

  // A shutdown, or a newer Drover stopping a keeper that it cannot talk to. The engine resumes a lost session.
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => exitIfSpare().end('lost'));
}

// Nobody reads this once the session has started.
process.stderr.on('error', () => undefined);
void main();
