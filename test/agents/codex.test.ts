import { contract } from './contract';

contract('codex');
