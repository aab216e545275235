// A process for the tests to kill or to starve of space: `writer.ts HOME MODE`.
import { writeSync } from 'node:fs';
import { open, sampleEvent, sampleTask } from './samples';

const [home, mode] = process.argv.slice(2);
const store = await open(home);
const say = (line) => writeSync(1, `${line}\n`);

/** Each round writes rows that must agree. The padding brings a snapshot every few rounds. */
function writeRound() {
  const round = store.lastSeq + 1;
  store.write({
    tasks: [sampleTask(`t${round}`), sampleTask('latest', { summary: `${round} `.repeat(5000) })],
    events: [sampleEvent(`t${round}`)],
    values: { round, padding: mode === 'kill' ? Array(40).fill('x'.repeat(4000)) : [] },
  });
  return round;
}

async function keepSaving() {
  for (;;) {
    const round = writeRound();
    await store.save();
    say(round);
  }
}

if (mode === 'kill') await Promise.all([keepSaving(), keepSaving(), keepSaving()]);
else await keepSaving().catch((error) => say(error.code));
