// Runs Bluesky's reference servers for bluesky_network.py. The working directory is the install directory.
// Protocol: one JSON command per line on stdin, one JSON result per line on the file descriptor in argv[2].
// The process exits when stdin closes.
import { writeSync } from 'node:fs'
import { createRequire } from 'node:module'
import { createInterface } from 'node:readline'
import { pathToFileURL } from 'node:url'

const [resultDescriptor, appviewPort, rateLimitBypassKey] = process.argv.slice(2)
const require = createRequire(`${process.cwd()}/`)
const { TestNetwork } = await import(pathToFileURL(require.resolve('@atproto/dev-env')))

const writeResult = (result) => writeSync(Number(resultDescriptor), `${JSON.stringify(result)}\n`)

const network = await TestNetwork.create({
  dbPostgresSchema: 'tests',
  pds: { rateLimitsEnabled: true, rateLimitBypassKey },
  // Without publicUrl, image URLs name a host that does not exist.
  bsky: { port: Number(appviewPort), publicUrl: `http://127.0.0.1:${appviewPort}` },
})
const { dataplane } = network.bsky.ctx
const commands = {
  waitUntilIndexed: () => network.processAll(120_000),
  takeDownAccount: (did) => dataplane.takedownActor({ did }),
  takeDownPost: (recordUri) => dataplane.takedownRecord({ recordUri }),
}

writeResult({ pdsPort: network.pds.port })
for await (const line of createInterface({ input: process.stdin })) {
  const { name, argument } = JSON.parse(line)
  await commands[name](argument)
  writeResult({})
}
process.exit(0)
