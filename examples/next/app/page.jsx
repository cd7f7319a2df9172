'use client';
import { mountVisualiser } from 'mctiny/visualiser';
import { useEffect, useRef, useState } from 'react';
import { createGreeter } from './greeter.js';

export default function Page() {
  const exchange = useRef(null);
  const [greeter, setGreeter] = useState();
  const [result, setResult] = useState({ text: 'The answer will appear here.' });

  useEffect(() => {
    const visualiser = mountVisualiser(exchange.current);
    const created = createGreeter(visualiser, setResult);
    setGreeter(created);
    return () => {
      created.close();
      visualiser.unmount();
    };
  }, []);

  function submit(event) {
    event.preventDefault();
    greeter.greet(new FormData(event.currentTarget).get('name'));
  }

  return (
    <main>
      <h1>McTiny with Next.js</h1>
      <p>
        Your name travels under a post-quantum key. The server knows you by a key that this browser
        keeps.
      </p>
      <form onSubmit={submit}>
        <fieldset disabled={!greeter}>
          <label>
            Your name <input name="name" maxLength={100} required />
          </label>
          <button>{result.state === 'failed' ? 'Try again' : 'Greet'}</button>
        </fieldset>
      </form>
      <div className="result" data-state={result.state}>
        <p role="status">{result.text}</p>
        <dl hidden={result.state !== 'answered'}>
          <dt>Your key</dt>
          <dd data-testid="caller">{result.caller}</dd>
          <dt>The server’s key</dt>
          <dd data-testid="server">{result.server}</dd>
        </dl>
      </div>
      <div ref={exchange} />
    </main>
  );
}
