// Package secrets reads what {secret: NAME} stands for, and keeps it out of
// messages. Use it only inside activities: a workflow would record the values.
//
// # Files
//
// A secret's name has up to 128 ASCII letters, digits, dots, underscores and hyphens, with no dot first. It
// names a regular file directly in the folder, of at most 64 KiB and with no NUL byte. A link that leads out
// of the folder is refused; those of a mounted Kubernetes Secret work. One trailing line break is dropped. So
// is a byte order mark, with which the file may be UTF-16.
//
// # Redaction
//
// A value is replaced with *** where it appears as it is, quoted, JSON-escaped, URL-escaped, in base64 by
// itself, as single lines, or cut off at the end of the text. So are these parts of a value:
//
//   - the password of a login, as in postgres://app:PART@db or app:PART;
//   - the value of a name that ends in password, passwd, passphrase, pass, pwd, secret, token, credential,
//     credentials, key, auth, sig or signature, as in ?api_key=PART;
//   - a token with 16 or more letters and digits in a row, including a digit.
//
// Hosts, user names, settings such as auth=basic, and parts of under 4 bytes stay readable. A password that
// is a short word or number is hidden only where it stands alone. No other part or encoding is recognised, so
// keep such a value in a secret of its own.
package secrets
