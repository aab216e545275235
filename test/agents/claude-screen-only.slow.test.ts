import { contract } from './contract';

contract('claude', { hooks: false, paged: true });
