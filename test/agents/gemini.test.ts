import { contract } from './contract';

contract('gemini');
