import { connect, loadServerKey } from 'mctiny';
import { createIdentity, openTicket, serve } from 'mctiny/server';
import exchange from './exchange.cjs';

await exchange({ connect, loadServerKey }, { createIdentity, openTicket, serve });
