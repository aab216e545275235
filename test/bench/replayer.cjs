// Stands in for an agent: prints a recording at its real pace, and repeats its working part until told to rest.
const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
const { setTimeout } = process.getBuiltinModule('node:timers/promises');

const { opening, working, ending, restFile } = JSON.parse(readFileSync(process.env.REPLAY, 'utf8'));

async function play(events, interrupted = () => false) {
  const startMs = Date.now() - events[0][0] * 1000;
  for (const [seconds, text] of events) {
    if (interrupted()) return;
    await setTimeout(Math.max(0, startMs + seconds * 1000 - Date.now()));
    process.stdout.write(text);
  }
}

(async () => {
  process.stdin.setRawMode(true).resume();
  const resting = () => existsSync(restFile);
  await play(opening);
  while (!resting()) await play(working, resting);
  await play(ending);
})();
