// A recommendation's page, which reads the same without scripts.
import { startShell } from "../../../web/assets/shell.js";

startShell(() => []);
