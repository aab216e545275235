import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';

/** Shipped beside the bundles, and so in none of their lists. */
const COPIED = ['node_modules/node-pty'];

const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

/** The folder of every package that has code in dist, from the lists of inputs that the build leaves. */
function shippedPackages(root) {
  const lists = join(root, '.cache', 'bundled');
  if (!existsSync(lists)) throw new Error('There is nothing to package yet. Run `npm run build` first.');
  const finished = readdirSync(lists).filter((list) => list.endsWith('.json'));
  const inputs = [...finished.flatMap((list) => readJson(join(lists, list))), ...COPIED];
  const folders = inputs.flatMap((input) => /node_modules\/(?:.*node_modules\/)?(?:@[^/]+\/)?[^/]+/.exec(input) ?? []);
  return [...new Set(folders)].map((folder) => join(root, folder));
}

function notice(folder) {
  const { name, version, license, author } = readJson(join(folder, 'package.json'));
  const files = readdirSync(folder).filter((file) => /^(licen[sc]e|copying|notice)/i.test(file));
  if (!license && files.length === 0) throw new Error(`${name} is bundled, but states no licence.`);
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').replaceAll('\r', '').trim());
  const withoutText = `Published${author ? ` by ${author.name ?? author}` : ''} under this licence, without its text.`;
  return [`${name} ${version} (${license ?? 'see below'})`, ...(texts.length > 0 ? texts : [withoutText])].join('\n\n');
}

export async function writeNotices(root) {
  const notices = [...new Set(shippedPackages(root).map(notice))].sort();
  const text = ['Drover includes the following software.', ...notices].join(`\n\n${'-'.repeat(80)}\n\n`);
  await writeFileAtomic(join(root, 'dist', 'THIRD-PARTY-NOTICES.txt'), `${text}\n`, { fsync: false });
}
