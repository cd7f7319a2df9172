import { defineConfig } from '@playwright/test';

// Paths of installed browsers, to use in place of Playwright's own.
const { CHROMIUM, FIREFOX } = process.env;

export default defineConfig({
  workers: 1,
  timeout: 240_000,
  expect: { timeout: 60_000 },
  projects: [
    { name: 'chromium', use: { launchOptions: { executablePath: CHROMIUM } } },
    {
      name: 'firefox',
      use: {
        browserName: 'firefox',
        // Playwright drives an ordinary Firefox by WebDriver BiDi. From 1.65 it needs one newer than 153.
        channel: FIREFOX && 'moz-firefox',
        launchOptions: { executablePath: FIREFOX },
      },
    },
  ],
});
