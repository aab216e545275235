import { randomBytes, timingSafeEqual } from 'node:crypto';

export const newToken = (): string => randomBytes(16).toString('hex');

export function isToken(offered: unknown, token: string): boolean {
  const bytes = Buffer.from(typeof offered === 'string' ? offered : '');
  return bytes.length === token.length && timingSafeEqual(bytes, Buffer.from(token));
}
