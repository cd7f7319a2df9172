require('./exchange.cjs')(require('mctiny'), require('mctiny/server'));
