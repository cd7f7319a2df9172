// The tour, for a listener who knows no cryptography. Each verdict comes from what was measured.
import { CAP_BYTES, KEY_BYTES, MESSAGE, TOUR_DELAY_MS } from '../../../lib/src/demo/terms.js';
import { html, setText } from '../dom.js';
import { formatBytes, formatCount } from '../format.js';
import {
  BLOCKS,
  Canvas,
  card,
  column,
  Gauge,
  KeyColours,
  keyEntry,
  Lives,
  row,
  Squares,
} from './pictures.js';
import type { Scene, Stop } from './scene.js';

/** Then the tour kills the server itself, since a paused exchange expires after seven minutes. */
const PRESENTER_MS = 3 * 60_000;
const OVERHEARD_BYTES_SHOWN = 96;

const permissionToKill = (scene: Scene): Promise<void> =>
  Promise.race([scene.cue('Kill the server'), scene.sleep(PRESENTER_MS)]);

const purpose: Stop = {
  title: 'Two strangers agree on a secret',
  text: 'To talk in private, two computers need a secret key that only they know. A key exchange makes one over an open network, even while others listen. Your browser does this for every secure website. McTiny is another way to do it.',
  async play(scene) {
    const [yours, theirs] = [new KeyColours(), new KeyColours()];
    const bar = html('progress', { max: String(BLOCKS), value: '0', 'aria-hidden': 'true' });
    const network = html('div', { class: 'network' }, 'The open network', bar);
    scene.show(row(card('You', yours.element), network, card('The server', theirs.element)));
    scene.say('A real exchange is running, slowed down so that you can watch…');
    const { keyCheck, ticket } = await scene.converse(() => bar.value++);
    yours.show(keyCheck);
    const serverKeyCheck = await scene.keyCheckOf(ticket);
    if (!serverKeyCheck) {
      theirs.say('This page cannot look inside it');
      return 'The server answered a message that was locked with your new key, so it has the key too.';
    }
    theirs.show(serverKeyCheck);
    if (serverKeyCheck !== keyCheck) throw new Error('The two keys differ.');
    return 'Both sides hold the same secret key. Each side’s colours come from its own copy.';
  },
};

const size: Stop = {
  title: 'Why it takes a megabyte',
  text: 'A large quantum computer could break older key exchanges. McEliece is one replacement. It starts by sending a table of numbers, the public key, and only a huge table is hard to crack. Research in 2026 cut its estimated strength sharply, so McTiny adds two other methods. A listener must break all three.',
  async play(scene) {
    const squares = new Squares();
    const key = row(
      keyEntry('before', `McEliece’s public key: ${formatBytes(KEY_BYTES)}, a square to a packet`),
      keyEntry('after', 'That of ML-KEM, which browsers use: about one square'),
    );
    scene.show(column(squares.element, key));
    scene.say('Making a fresh public key, and sending it…');
    await scene.converse((index) => {
      squares.fill(index);
    });
    return `The server confirmed ${formatCount(squares.filled)} parts, one by one.`;
  },
};

const crowd: Stop = {
  title: 'A crowd arrives',
  text: 'An ordinary server keeps each visitor’s megabyte until all of it has come, so visitors who never finish can fill it. McTiny works on each part at once, hands its notes back in a sealed envelope, and forgets. The same crowd now visits both.',
  needs: 'a crowd at two servers',
  async play(scene) {
    const limit = formatBytes(CAP_BYTES);
    const ordinary = new Gauge(
      'An ordinary server',
      `Unfinished keys. We gave it room for ${limit}.`,
    );
    const tiny = new Gauge('McTiny', 'Growth of all its memory, on the same scale.');
    scene.show(row(ordinary.element, tiny.element));
    await scene.order('crowd');
    const { crowd: last } = await scene.watch(({ crowd: now }) => {
      if (!now) throw new Error('Another window has sent the crowd away.');
      if (now.failure) throw new Error(now.failure);
      ordinary.show(now.heldBytes, now.served?.conventional);
      tiny.show(now.grownBytes, now.served?.mctiny);
      scene.say(`Visitors who have sent part of a key and fallen silent: ${now.clients}`);
      return now.served !== undefined;
    });
    const { clients = 0, turnedAway = 0, grownBytes = 0 } = last ?? {};
    return `Of ${clients} visitors, the ordinary server had no room for ${turnedAway}. McTiny answered them all, and its memory grew by ${formatBytes(grownBytes)}.`;
  },
};

const crash: Stop = {
  title: 'A crash halfway through',
  text: 'The server remembers nothing about you: you carry its sealed notes. So we can kill it in the middle of an exchange. A new server starts, reads the same keys from its disk, and carries on from your notes.',
  needs: 'a crash of the server',
  async play(scene) {
    const [squares, lives] = [new Squares(), new Lives()];
    const key = row(
      keyEntry('before', 'Before the crash'),
      keyEntry('after', 'After it'),
      lives.element,
    );
    scene.show(column(squares.element, key));
    scene.say('Sending the public key…');
    const permitted = permissionToKill(scene);
    await scene.order('pause-exchange');
    let confirmed: number | undefined;
    let over = false;

    async function exchange(): Promise<void> {
      await scene.converse((index) => {
        squares.fill(index, confirmed === undefined ? 'before' : 'after');
      });
      over = true;
    }
    async function kill(): Promise<void> {
      await scene.watch(({ server, paused }) => {
        lives.show(server);
        if (over) throw new Error('Another window let the exchange finish before the crash.');
        return paused;
      });
      // For the last replies to come through the added delay.
      await scene.sleep(TOUR_DELAY_MS);
      scene.say('We have paused the network halfway. Now kill the server.');
      await permitted;
      confirmed = squares.filled;
      lives.show((await scene.order('kill')).server);
      await scene.watch(({ server }) => {
        lives.show(server);
        scene.say(server.pid ? 'A new server is carrying on…' : 'The server is dead.');
        return over && server.pid !== undefined;
      });
    }
    await Promise.all([exchange(), kill()]);
    return `The server was killed after ${confirmed ?? 0} of ${BLOCKS} parts. The same exchange went on, and ended with a key.`;
  },
};

const eavesdropper: Stop = {
  title: 'What an eavesdropper gets',
  text: 'This time a listener on the network copies every packet: the whole exchange, and then a message locked with the new key. The listener can tell who talks to whom, when, and how much. It cannot read what they say.',
  needs: 'a listener on the network',
  async play(scene) {
    const [heard, read] = [html('p', { class: 'noise' }), html('p', { class: 'words' })];
    const written = html('p', { class: 'words' }, MESSAGE);
    scene.show(
      row(
        card('You write', written),
        card('The listener gets', heard),
        card('The server reads', read),
      ),
    );
    let over = false;
    const [{ reply }] = await Promise.all([
      scene.converse(() => undefined).finally(() => (over = true)),
      scene.watch(({ overheard }) => {
        setText(heard, overheard.lastQuery.slice(0, 2 * OVERHEARD_BYTES_SHOWN));
        scene.say(`Packets copied so far: ${formatCount(overheard.packets)}`);
        return over;
      }),
    ]);
    const { packets, sawMessage, lastQuery } = (await scene.order('read')).overheard;
    setText(heard, lastQuery.slice(0, 2 * OVERHEARD_BYTES_SHOWN));
    setText(read, reply);
    if (sawMessage) throw new Error('The listener saw the message.');
    return `The listener searched all ${formatCount(packets)} packets for your words, and found them in none. The last one that you sent begins as above.`;
  },
};

const finale: Stop = {
  title: 'A download that outlives its server',
  text: 'The same forgetful server can hand out files. Kill it as often as you like while this picture arrives.',
  needs: 'a download through a crash',
  async play(scene) {
    const [canvas, lives] = [new Canvas(), new Lives()];
    scene.show(column(canvas.element, lives.element));
    let permitted = false;
    const askPresenter = (): void => {
      permitted = false;
      permissionToKill(scene).then(
        () => (permitted = true),
        () => undefined,
      );
    };
    askPresenter();
    await scene.order('pause-download');
    const killedAt: string[] = [];
    let over = false;

    async function download(): Promise<void> {
      await scene.download(canvas.add.bind(canvas));
      over = true;
    }
    async function killOnCue(): Promise<void> {
      for (;;) {
        await scene.watch(({ server, paused }) => {
          lives.show(server);
          const remark = paused
            ? ' We have paused the network, so that you can kill the server.'
            : '';
          scene.say(
            `${canvas.percent}% has arrived.${server.pid ? remark : ' The server is dead.'}`,
          );
          return server.pid !== undefined && (over || (permitted && (paused || canvas.bytes > 0)));
        });
        if (canvas.percent === 100) return;
        lives.show((await scene.order('kill')).server);
        if (canvas.percent === 100) return;
        killedAt.push(`${canvas.percent}%`);
        askPresenter();
      }
    }
    await Promise.all([download(), killOnCue()]);
    const arrived = `All ${formatBytes(canvas.bytes)} arrived, and every part was checked`;
    if (killedAt.length === 0) return `${arrived}.`;
    const when = killedAt.length > 1 ? `${killedAt.length} times` : `at ${killedAt.join()}`;
    return `${arrived}, although the server was killed ${when}.`;
  },
};

export const STOPS: readonly Stop[] = [purpose, size, crowd, crash, eavesdropper, finale];
