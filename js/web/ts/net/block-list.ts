// net.BlockList.
import host = require("plugfold:host");
import shared = require("../shared");
import type { NetOps } from "./wire";

const ops = host.native<NetOps>("net");

const isSix = (family: string): boolean => family.toLowerCase() === "ipv6";

function numberOf(address: string, family: string): bigint | undefined {
  const plain = address.replace(/%.*/, "");
  return ops.ipVersion(address) === (isSix(family) ? 6 : 4) ? BigInt(`0x${ops.ipDigits(plain)}`) : undefined;
}

function needNumber(address: string, family: string): bigint {
  const number = numberOf(address, family);
  if (number === undefined) throw shared.coded(Error, "ERR_INVALID_ADDRESS", `Invalid socket address: ${address}`);
  return number;
}

class BlockList {
  #ranges: { first: bigint; last: bigint; rule: string }[] = [];

  static isBlockList(value: unknown): boolean {
    return value instanceof BlockList;
  }

  get rules(): string[] {
    return this.#ranges.map(({ rule }) => rule).toReversed();
  }

  addAddress(address: string, family = "ipv4"): void {
    const number = needNumber(address, family);
    this.#add(number, number, "Address", family, address);
  }

  addRange(start: string, end: string, family = "ipv4"): void {
    const [first, last] = [needNumber(start, family), needNumber(end, family)];
    if (first > last) throw shared.coded(TypeError, "ERR_INVALID_ARG_VALUE", "The start must come before the end");
    this.#add(first, last, "Range", family, `${start}-${end}`);
  }

  addSubnet(network: string, prefix: number, family = "ipv4"): void {
    const bits = isSix(family) ? 128 : 32;
    if (!Number.isInteger(prefix) || prefix < 0 || prefix > bits)
      throw shared.coded(RangeError, "ERR_OUT_OF_RANGE", `The prefix must be from 0 to ${bits}. Received ${prefix}`);
    const [number, hosts] = [needNumber(network, family), (1n << BigInt(bits - prefix)) - 1n];
    this.#add(number & ~hosts, number | hosts, "Subnet", family, `${network}/${prefix}`);
  }

  check(address: string, family = "ipv4"): boolean {
    const number = numberOf(address, family);
    return number !== undefined && this.#ranges.some(({ first, last }) => first <= number && number <= last);
  }

  #add(first: bigint, last: bigint, kind: string, family: string, text: string): void {
    this.#ranges.push({ first, last, rule: `${kind}: IPv${isSix(family) ? 6 : 4} ${text}` });
  }
}

export = { BlockList };
