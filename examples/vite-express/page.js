import { mountVisualiser } from 'mctiny/visualiser';
import { createGreeter } from './greeter.js';

const find = (selector) => document.querySelector(selector);

const greeter = createGreeter(mountVisualiser(find('#exchange')), (result) => {
  find('.result').dataset.state = result.state;
  find('[role=status]').textContent = result.text;
  find('dl').hidden = result.state !== 'answered';
  find('[data-testid=caller]').textContent = result.caller;
  find('[data-testid=server]').textContent = result.server;
  find('button').textContent = result.state === 'failed' ? 'Try again' : 'Greet';
});

find('form').addEventListener('submit', (event) => {
  event.preventDefault();
  greeter.greet(find('input').value);
});
find('fieldset').disabled = false;
