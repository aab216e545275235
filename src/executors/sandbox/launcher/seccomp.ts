// Namespaces leave a few system calls that reach outside them, or that would undo a mount. This filter refuses those.
import { constants } from 'node:os';

/** By Node's name for a processor: the kernel's, and the numbers that differ between processors. */
const PROCESSORS: Partial<Record<string, { id: number; socket: number; cloning: number[]; keyrings: number[] }>> = {
  x64: { id: 0xc000003e, socket: 41, cloning: [56, 272], keyrings: [248, 249, 250] },
  arm64: { id: 0xc00000b7, socket: 198, cloning: [220, 97], keyrings: [217, 218, 219] },
};
/** A filter cannot see the arguments of these. Programs fall back on the older calls. */
const [IO_URING_SETUP, CLONE3] = [425, 435];
/** Calls from here up are x86's second set, which has other numbers. */
const X32 = 0x40000000;
const NEW_USER_NAMESPACE = 0x10000000;
/** Sockets to a virtual machine's host belong to no network namespace. */
const VSOCK = 40;

const FIELDS = { call: 0, processor: 4, firstArgument: 16 };
const TESTS = { is: 0x15, atLeast: 0x35, hasBit: 0x45 };

type Instruction = readonly [code: number, skipIfTrue: number, skipIfFalse: number, value: number];

const load = (field: keyof typeof FIELDS): Instruction => [0x20, 0, 0, FIELDS[field]];
const allow: Instruction = [0x06, 0, 0, 0x7fff0000];
const refuse = (error: 'EPERM' | 'ENOSYS'): Instruction => [0x06, 0, 0, 0x50000 + constants.errno[error]];
const when = (test: keyof typeof TESTS, value: number, ...then: Instruction[]): Instruction[] => [
  [TESTS[test], 0, then.length, value],
  ...then,
];

/** The program for bubblewrap's `--seccomp`. */
export function systemCallFilter(arch: string): Buffer {
  const processor = PROCESSORS[arch];
  if (!processor) throw new Error(`it needs an x64 or arm64 processor, and this is ${arch}`);
  const { id, socket, cloning, keyrings } = processor;
  const refuseIf = (call: number, test: keyof typeof TESTS, value: number) =>
    when('is', call, load('firstArgument'), ...when(test, value, refuse('EPERM')), allow);
  const rules = [
    load('call'),
    ...when('atLeast', X32, refuse('ENOSYS')),
    ...[...keyrings, IO_URING_SETUP, CLONE3].flatMap((call) => when('is', call, refuse('ENOSYS'))),
    ...cloning.flatMap((call) => refuseIf(call, 'hasBit', NEW_USER_NAMESPACE)),
    ...refuseIf(socket, 'is', VSOCK),
    allow,
  ];
  return Buffer.concat([load('processor'), ...when('is', id, ...rules), refuse('ENOSYS')].map(encode));
}

function encode([code, skipIfTrue, skipIfFalse, value]: Instruction): Buffer {
  const bytes = Buffer.from([code, 0, skipIfTrue, skipIfFalse, 0, 0, 0, 0]);
  bytes.writeUInt32LE(value, 4);
  return bytes;
}
