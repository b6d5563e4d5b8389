// Decodes the NMEA sentence in which a GPS module gives its position.
import { readFileSync } from "node:fs";

/**
 * Returns the fields of a sentence whose checksum is right.
 * @param {string} sentence
 * @returns {string[]}
 */
function fieldsOf(sentence) {
  const [, body, given] = /^\$(\w\wGGA,.*)\*([0-9a-f]{2})$/i.exec(sentence.trim()) ?? [];
  if (!body) throw new Error("that is not a whole GGA sentence, from its $ to its checksum");
  const sum = Buffer.from(body).reduce((all, byte) => all ^ byte, 0);
  if (sum !== parseInt(given, 16)) throw new Error("the checksum is wrong: check the wiring and the baud rate");
  return body.split(",");
}

/**
 * NMEA runs the degrees and the minutes together, as in 4807.038.
 * @param {string} angle
 * @param {string} hemisphere
 * @returns {number}
 */
function degrees(angle, hemisphere) {
  const whole = Math.trunc(Number(angle) / 100);
  const size = whole + (Number(angle) - whole * 100) / 60;
  return Number((hemisphere === "S" || hemisphere === "W" ? -size : size).toFixed(6));
}

/**
 * @param {string} sentence
 * @returns {Record<string, boolean | number | string>}
 */
function decode(sentence) {
  const [, time, latitude, northSouth, longitude, eastWest, quality, satellites, , altitude] = fieldsOf(sentence);
  if (!Number(quality)) return { fix: false, satellites: Number(satellites ?? 0) };
  return {
    fix: true,
    utc: time.replace(/^(\d\d)(\d\d)/, "$1:$2:"),
    latitude: degrees(latitude, northSouth),
    longitude: degrees(longitude, eastWest),
    altitude_m: Number(altitude),
    satellites: Number(satellites),
  };
}

try {
  console.log(JSON.stringify(decode(JSON.parse(readFileSync(0, "utf8")).sentence)));
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
